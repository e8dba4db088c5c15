/* The input is one of perf's own samples. */
#include "capture/perf/perf_sample.h"
#include "fuzz.h"

static bool lies_in(struct cursor input, const void *part, size_t size_bytes)
{
    size_t offset = (uintptr_t)part - (uintptr_t)input.at;

    return size_bytes == 0 || (offset <= input.left && size_bytes <= input.left - offset);
}

static bool run(struct cursor input)
{
    struct perf_sample read;
    const struct sample_event *sample = &read.event.sample;

    if (!perf_sample_read(input, &read))
        return false;
    assert(perf_sample_time_ns(input) == read.event.time_ns);
    assert(lies_in(input, sample->stack, sample->stack_bytes));
    assert(sample->kernel_depth < input.left &&
           lies_in(input, sample->kernel_frames, sample->kernel_depth * sizeof(uint64_t)));
    return sample->kernel_depth && sample->user == USER_COPIED;
}

static void sow(void)
{
    const struct {
        uint64_t head[5], depth, frames[3], abi, registers[REGISTER_COUNT];
        uint64_t room_bytes, stack[4], stack_bytes;
    } record = {
        .head = {PERF_RECORD_SAMPLE, 7, 1234, 1, 1000},
        .depth = COUNT_OF(record.frames),
        .frames = {PERF_CONTEXT_KERNEL, 0x8010, 0x8020},
        .abi = PERF_SAMPLE_REGS_ABI_64,
        .room_bytes = sizeof record.stack,
        .stack_bytes = sizeof record.stack / 2,
    };

    fuzz_sow(&record, sizeof record);
}

FUZZ_TARGET(perf_sample, run, sow)
