/* A small workload for the demo: it makes orders, sorts them and signs them, for a minute at most.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum {
    ORDERS = 20000
};

struct order {
    uint32_t price;
    char reference[28];
};

static NOINLINE void make_orders(struct order *orders, uint64_t seed)
{
    for (int i = 0; i < ORDERS; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        orders[i].price = (uint32_t)(seed >> 40);
        snprintf(orders[i].reference, sizeof orders[i].reference, "order-%d", i);
    }
}

static int compare_prices(const void *left, const void *right)
{
    const struct order *a = left, *b = right;

    return (a->price > b->price) - (a->price < b->price);
}

static uint64_t mix(uint64_t hash, uint8_t byte)
{
    return (hash ^ byte) * 1099511628211U;
}

static NOINLINE uint64_t sign_orders(const struct order *orders, uint64_t hash)
{
    const uint8_t *bytes = (const uint8_t *)orders;

    for (int round = 0; round < 6; round++) {
        for (size_t i = 0; i < ORDERS * sizeof *orders; i++)
            hash = mix(hash, bytes[i]);
    }
    return hash;
}

int main(void)
{
    static struct order orders[ORDERS];

    alarm(60);
    for (uint64_t signature = 1;;) {
        make_orders(orders, signature);
        qsort(orders, ORDERS, sizeof *orders, compare_prices);
        signature = sign_orders(orders, signature);
    }
}
