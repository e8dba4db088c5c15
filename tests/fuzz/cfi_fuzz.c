/* The input is a section of unwind rules, which is read both as .eh_frame and as .debug_frame. Each
 * row that it gives is then used for a step. */
#include "fuzz.h"
#include "object/cfi_entry.h"
#include "stack.h"

static bool step_at(const struct cfi_entry *entry, uint64_t address)
{
    AUTO_BUFFER struct buffer row = {0};
    struct machine machine = stack_machine();

    if (!cfi_entry_run(entry, address, &row))
        return false;
    assert(row.count % 4 == 0);
    array_fit(&row);
    return cfi_step(&machine, (const struct cfi_row *)row.at) == STEP_TO_CALLER;
}

static bool read_section(struct cursor input, bool is_debug_frame)
{
    struct buffer file = {(uint8_t *)input.at, input.left};
    const struct cfi_section section = {is_debug_frame, 0x2000, .size_bytes = input.left};
    CLEANUP(cfi_entry_deinit) struct cfi_entry entry = {0};
    bool stepped = false;

    for (uint64_t offset = 0; offset < input.left; offset = entry.next_offset) {
        if (cfi_entry_read(&entry, &section, source_of_buffer(&file), offset) == CFI_FOUND) {
            stepped |= step_at(&entry, entry.start);
            stepped |= step_at(&entry, entry.start + (entry.end - entry.start) / 2);
            stepped |= step_at(&entry, entry.end - 1);
        }
        assert(entry.next_offset > offset);
    }
    return stepped;
}

static bool run(struct cursor input)
{
    return read_section(input, false) + read_section(input, true) > 0;
}

static void sow(void)
{
    fuzz_sow_section("assembly", ".eh_frame");
    fuzz_sow_section("dwarf4", ".debug_frame");
}

FUZZ_TARGET(cfi, run, sow)
