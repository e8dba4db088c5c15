/* Hands libFuzzer the target that --target=NAME names. With --sow, its seeds are first written to
 * the folder "corpus". libFuzzer leaves flags with two dashes alone. */
#include "base/text.h"
#include "fuzz.h"
#include "unit/unit.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);

static ARRAY(struct fuzz_target) targets;
static const struct fuzz_target *chosen;

void fuzz_enlist(const struct fuzz_target *target)
{
    array_push(&targets, *target);
}

void fuzz_sow(const void *bytes, size_t size_bytes)
{
    static unsigned count;
    AUTO_FREE char *path = memory_format("corpus/seed-%u", ++count);

    scratch_write(path, bytes, size_bytes);
    if (!chosen->run(cursor_over(bytes, size_bytes))) {
        fprintf(stderr, "%s makes no sense of its own %s\n", chosen->name, path);
        exit(EXIT_FAILURE);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    bool sows = false;

    for (char **word = *argv; *word; word++) {
        sows |= strcmp(*word, "--sow") == 0;
        array_each (target, &targets) {
            if (text_starts_with(*word, "--target=") &&
                strcmp(*word + strlen("--target="), target->name) == 0)
                chosen = target;
        }
    }
    if (!chosen) {
        fprintf(stderr, "Usage: %s --target=NAME [--sow] [libFuzzer's arguments]\nNames:", **argv);
        array_each (target, &targets)
            fprintf(stderr, " %s", target->name);
        fprintf(stderr, "\n");
        exit(2);
    }
    if (chosen->prepare)
        chosen->prepare();
    if (sows)
        chosen->sow();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    chosen->run(cursor_over(bytes, size_bytes));
    return 0;
}
