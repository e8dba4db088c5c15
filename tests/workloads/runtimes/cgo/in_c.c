/* The C half of main.go. */
void calledBack(void);
void in_c(void);

static volatile int value = 1;

static __attribute__((noinline)) void spin_in_c(void)
{
    for (int i = 0; i < 300000; i++)
        value = value * 31 % 1009;
}

void in_c(void)
{
    spin_in_c();
    calledBack();
    value = 1; /* or that would be a jump */
}
