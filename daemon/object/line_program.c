#include "object/line_program.h"

#include <dwarf.h>

struct header {
    uint8_t instruction_bytes;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    uint16_t version;
    size_t offset_bytes;
    struct cursor tables; /* of folders and files */
};

struct machine {
    struct header header;
    uint64_t address, file, line;
    bool in_sequence;
    struct line_stretch open; /* the last row, which ends where the next begins */
    void (*visit)(void *, const struct line_stretch *);
    void *context;
};

/* Leaves the cursor over the instructions. */
static bool read_header(struct cursor *program, struct header *header)
{
    uint64_t length = cursor_read(program, uint32_t);
    bool wide = length == UINT32_MAX;

    *program = cursor_split(program, wide ? cursor_read(program, uint64_t) : length);

    uint16_t version = cursor_read(program, uint16_t);
    if (version >= 5)
        cursor_take(program, 2); /* the sizes of addresses and segments */

    struct cursor in = cursor_split(program, wide ? cursor_read(program, uint64_t)
                                                  : cursor_read(program, uint32_t));
    header->instruction_bytes = cursor_read(&in, uint8_t);
    cursor_take(&in, version >= 4 ? 2 : 1); /* operations per instruction, and default_is_stmt */
    header->line_base = cursor_read(&in, int8_t);
    header->line_range = cursor_read(&in, uint8_t);
    header->opcode_base = cursor_read(&in, uint8_t);
    header->operand_counts = cursor_take(&in, header->opcode_base - 1U);
    header->version = version;
    header->offset_bytes = wide ? sizeof(uint64_t) : sizeof(uint32_t);
    header->tables = in;
    return !in.failed && version >= 2 && version <= 5 && header->line_range > 0;
}

static void add_row(struct machine *machine)
{
    uint64_t sequence_start =
        machine->in_sequence ? machine->open.sequence_start : machine->address;

    machine->open.end = machine->address;
    if (machine->in_sequence && machine->open.start < machine->open.end)
        machine->visit(machine->context, &machine->open);
    machine->open = (struct line_stretch){.sequence_start = sequence_start,
                                          .start = machine->address,
                                          .end = 0,
                                          .file = machine->file,
                                          .line = (uint32_t)machine->line};
    machine->in_sequence = true;
}

static void start_sequence(struct machine *machine)
{
    machine->address = 0;
    machine->file = machine->line = 1;
    machine->in_sequence = false;
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->address += instructions * machine->header.instruction_bytes;
}

static void run_extended(struct machine *machine, struct cursor in)
{
    uint8_t opcode = cursor_read(&in, uint8_t);

    if (opcode == DW_LNE_set_address) {
        machine->address =
            in.left == sizeof(uint32_t) ? cursor_read(&in, uint32_t) : cursor_read(&in, uint64_t);
    } else if (opcode == DW_LNE_end_sequence) {
        add_row(machine);
        start_sequence(machine);
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct cursor *in)
{
    const struct header *header = &machine->header;

    switch (opcode) {
    case 0:
        run_extended(machine, cursor_split(in, cursor_uleb(in)));
        break;
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        advance(machine, cursor_uleb(in));
        break;
    case DW_LNS_advance_line:
        machine->line += cursor_leb(in, true);
        break;
    case DW_LNS_set_file:
        machine->file = cursor_uleb(in);
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_read(in, uint16_t);
        break;
    default:
        for (uint8_t i = 0; i < header->operand_counts[opcode - 1]; i++)
            cursor_uleb(in);
    }
}

bool line_program_run(struct cursor program,
                      void (*visit)(void *context, const struct line_stretch *stretch),
                      void *context)
{
    struct machine machine = {.visit = visit, .context = context};
    const struct header *header = &machine.header;

    if (!read_header(&program, &machine.header))
        return false;
    start_sequence(&machine);
    while (program.left) {
        uint8_t opcode = cursor_read(&program, uint8_t);

        if (opcode < header->opcode_base) {
            run_standard(&machine, opcode, &program);
        } else {
            int special = opcode - header->opcode_base;

            advance(&machine, (uint64_t)(special / header->line_range));
            machine.line += (uint64_t)(header->line_base + special % header->line_range);
            add_row(&machine);
        }
    }
    return !program.failed;
}

static const uint8_t *take_value(struct cursor *in, uint64_t form, size_t offset_bytes)
{
    switch (form) {
    case DW_FORM_string:
        return (const uint8_t *)cursor_string(in);
    case DW_FORM_udata:
    case DW_FORM_strx:
        cursor_uleb(in);
        return NULL;
    case DW_FORM_block:
        return cursor_take(in, cursor_uleb(in));
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
        return cursor_take(in, offset_bytes);
    case DW_FORM_data1:
        return cursor_take(in, sizeof(uint8_t));
    case DW_FORM_data2:
        return cursor_take(in, sizeof(uint16_t));
    case DW_FORM_data4:
        return cursor_take(in, sizeof(uint32_t));
    case DW_FORM_data8:
        return cursor_take(in, sizeof(uint64_t));
    case DW_FORM_data16:
        return cursor_take(in, LINE_MD5_BYTES);
    default:
        cursor_fail(in);
        return NULL;
    }
}

/* A table starts with what each of its entries holds, and in which form. */
static void read_table(struct cursor *in, size_t offset_bytes, md5_list *checksums)
{
    static const uint8_t unknown[LINE_MD5_BYTES];
    uint8_t field_count = cursor_read(in, uint8_t);
    struct cursor layout = *in;

    checksums->count = 0;
    for (unsigned i = 0; i < 2U * field_count; i++)
        cursor_uleb(in);
    for (uint32_t count = cursor_count(in); count > 0 && !in->failed; count--) {
        struct cursor fields = layout;
        const uint8_t *md5 = NULL;

        for (uint8_t i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&fields), form = cursor_uleb(&fields);
            const uint8_t *value = take_value(in, form, offset_bytes);

            if (content == DW_LNCT_MD5 && form == DW_FORM_data16 && value &&
                memcmp(value, unknown, sizeof unknown) != 0)
                md5 = value;
        }
        array_push(checksums, md5);
    }
}

void line_program_checksums(struct cursor program, md5_list *checksums)
{
    struct header header;

    checksums->count = 0;
    if (!read_header(&program, &header) || header.version < 5)
        return;
    read_table(&header.tables, header.offset_bytes, checksums); /* the folders */
    read_table(&header.tables, header.offset_bytes, checksums);
}
