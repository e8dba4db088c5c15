#include "symbol/cutter.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "object/cfi.h"
#include "object/relocations.h"
#include "object/symtab.h"

#define ROUND_BYTES (2 * MIB)

struct cutter {
    struct cutter_files files;
    struct elf_layout layout;
    struct cfi cfi;
    struct symtab symtabs[2]; /* the binary's, whose names frames have, and the debug file's */
    relocation_list slots;
    bool has_slots;

    cutting_list *cuttings;
    struct table starts; /* of those */
    size_t cut_bytes;
};

/* Appends the name too. `floor` is as for symtab_find. */
static const struct symbol *find_symbol(struct cutter *cutter, uint64_t address, uint64_t floor,
                                        struct buffer *name)
{
    int *fds[] = {&cutter->files.binary_fd, &cutter->files.debug_fd};

    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        const struct symbol *symbol = symtab_find(&cutter->symtabs[i], address, floor);

        if (symbol && symtab_read_name(&cutter->symtabs[i], symbol, source_of_fd(fds[i]), name))
            return symbol;
    }
    return NULL;
}

static uint64_t next_symbol(const struct cutter *cutter, uint64_t address, uint64_t limit)
{
    for (size_t i = 0; i < COUNT_OF(cutter->symtabs); i++) {
        size_t rank = array_rank(&cutter->symtabs[i].symbols, start, address);

        if (rank < cutter->symtabs[i].symbols.count)
            limit = MIN(limit, cutter->symtabs[i].symbols.at[rank].start);
    }
    return limit;
}

static bool find_go_function(struct cutter *cutter, uint64_t address, struct go_function *function,
                             struct buffer *name)
{
    const struct go_table *table = cutter->files.go;
    struct source file = source_of_fd(&cutter->files.binary_fd);

    return table && go_table_covers(table, address) &&
           go_table_find(table, file, address, function) &&
           go_table_read_name(table, file, function->name, name);
}

/* By its symbol, or else its unwind rules, or else as the room between its neighbours. */
static struct cfi_range find_bounds(struct cutter *cutter, const struct elf_segment *segment,
                                    uint64_t address, struct buffer *name)
{
    struct go_function function;
    struct cfi_range range;

    if (find_go_function(cutter, address, &function, name))
        return (struct cfi_range){function.start, function.end};

    const struct symbol *symbol = find_symbol(cutter, address, UINT64_MAX, name);
    if (symbol)
        return (struct cfi_range){symbol->start, symbol->start + symbol->size_bytes};

    bool has_rules = cfi_find_range(&cutter->cfi, source_of_fd(&cutter->files.binary_fd), address,
                                    &range) == CFI_FOUND;
    symbol = find_symbol(cutter, address, range.start, name);
    if (has_rules)
        return range;
    return (struct cfi_range){symbol ? symbol->start : MAX(range.start, segment->address),
                              next_symbol(cutter, address, range.end)};
}

static void cut_around(struct cutter *cutter, uint64_t address, size_t limit_bytes)
{
    const struct elf_segment *segment = elf_segment_at(&cutter->layout, address);
    AUTO_BUFFER struct buffer name = {0};

    if (!segment || !segment->executable || cutter->cut_bytes >= limit_bytes)
        return;

    struct cfi_range range = find_bounds(cutter, segment, address, &name);
    size_t size_bytes = MIN(range.end, segment->address + segment->size_bytes) - range.start;
    if (range.start < segment->address || size_bytes > PIECE_MAX_BYTES ||
        table_find(&cutter->starts, &range.start))
        return;
    table_intern(&cutter->starts, &range.start);

    CLEANUP(piece_deinit) struct piece piece;
    piece_init(&piece);
    piece.start = piece.file_address = range.start;
    piece.is_32_bit = gelf_getclass(cutter->files.binary) == ELFCLASS32;
    piece.symbol = notes_add_string(&piece.notes, buffer_string(&name));
    if (pread(cutter->files.binary_fd, buffer_room(&piece.bytes, size_bytes), size_bytes,
              (off_t)(segment->offset + range.start - segment->address)) != (ssize_t)size_bytes)
        return;
    piece.bytes.count = size_bytes;
    cutter->cut_bytes += size_bytes;
    array_push(cutter->cuttings, (struct cutting){piece});
    piece = (struct piece){0};
}

void cutter_name_target(struct piece *piece, const struct instruction *instruction,
                        const char *symbol, uint64_t offset)
{
    AUTO_FREE char *name = memory_format("%s %" PRIx64, symbol, offset);

    array_push(
        &piece->notes.functions,
        (struct noted_function){instruction->address, 1, notes_add_string(&piece->notes, name)});
}

static bool is_cold_part_of(const char *part, const char *whole)
{
    return *whole && text_starts_with(part, whole) &&
           text_starts_with(part + strlen(whole), ".cold");
}

/* Adds to `parts` the addresses in other parts of the same function that it jumps to. */
static void name_targets(struct cutter *cutter, struct piece *piece, address_list *parts)
{
    struct machine_code code = piece_code(piece);
    AUTO_BUFFER struct buffer name = {0};

    for (struct instruction at; disassembly_skim(&code, &at); name.count = 0) {
        uint64_t target = at.target;

        if (target && !at.is_direct) {
            if (!cutter->has_slots)
                relocations_load(&cutter->slots, cutter->files.binary, 0);
            cutter->has_slots = true;

            const struct relocation *slot = relocations_find(&cutter->slots, target, target + 1);
            if (slot && *slot->name)
                cutter_name_target(piece, &at, slot->name, 0);
            target = slot && !*slot->name ? (uint64_t)slot->addend : 0;
        }
        if (!target || (at.flow == FLOW_JUMP && target - piece->file_address < piece->bytes.count))
            continue;

        struct go_function function;
        if (find_go_function(cutter, target, &function, &name)) {
            cutter_name_target(piece, &at, buffer_string(&name), target - function.start);
            continue;
        }

        const struct symbol *symbol = find_symbol(cutter, target, target, &name);
        const char *own = notes_string(&piece->notes, piece->symbol), *other = buffer_string(&name);
        if (is_cold_part_of(own, other) || is_cold_part_of(other, own))
            array_push(parts, target);
        if (symbol)
            cutter_name_target(piece, &at, other, target - symbol->start);
    }
}

static void cut_wanted(struct cutter *cutter, const struct request *request)
{
    array_each (address, &request->to_keep)
        cut_around(cutter, *address, ROUND_BYTES);

    size_t limit_bytes = MIN(cutter->cut_bytes + request->spare_room_bytes, ROUND_BYTES);
    array_each (address, &request->spare)
        cut_around(cutter, *address, limit_bytes);

    array_each (function, &request->kernel_functions) {
        struct cutting cutting = {0};

        piece_init(&cutting.piece);
        if (cutter_cut_kernel(cutter->files, function, &cutting))
            array_push(cutter->cuttings, cutting);
        else
            piece_deinit(&cutting.piece);
    }
}

static void finish_new(struct cutter *cutter, bool is_kernel)
{
    const struct cutter_files *files = &cutter->files;
    struct stat status = {0};

    fstat(files->binary ? files->binary_fd : files->debug_fd, &status);
    for (size_t i = 0; i < cutter->cuttings->count; i++) {
        struct cutting *cutting = &cutter->cuttings->at[i];
        AUTO_ARRAY address_list parts = {0};

        cutting->piece.built_s = (uint64_t)MIN(MAX(status.st_mtime, 0), UINT32_MAX - 1);
        if (!cutting->section)
            name_targets(cutter, &cutting->piece, &parts);
        array_each (part, &parts) {
            if (!is_kernel)
                cut_around(cutter, *part, 2 * ROUND_BYTES);
        }
    }
}

/* Its file may have gone, so the names that it has stay. */
static void renew(struct cutter *cutter, const struct kept_code *kept)
{
    AUTO_ARRAY address_list parts = {0};
    AUTO_BUFFER struct buffer name = {0};
    struct cutting cutting = {0};

    piece_init(&cutting.piece);
    if (!piece_unpack(&cutting.piece, &kept->packed)) {
        piece_deinit(&cutting.piece);
        return;
    }
    if (!cutting.piece.symbol &&
        find_symbol(cutter, cutting.piece.start, cutting.piece.start, &name))
        cutting.piece.symbol = notes_add_string(&cutting.piece.notes, buffer_string(&name));
    name_targets(cutter, &cutting.piece, &parts);
    array_push(cutter->cuttings, cutting);
}

void cutter_cut(struct cutter_files files, const struct request *request, cutting_list *cuttings)
{
    struct cutter cutter = {files, .cuttings = cuttings, .starts = TABLE_OF(uint64_t)};

    elf_read_layout(files.binary, &cutter.layout);
    cfi_load(&cutter.cfi, files.binary, &cutter.layout, source_of_fd(&files.binary_fd));
    symtab_load(&cutter.symtabs[0], files.binary, source_of_fd(&files.binary_fd));
    symtab_load(&cutter.symtabs[1], files.debug, source_of_fd(&files.debug_fd));
    for (size_t i = 0; i < COUNT_OF(cutter.symtabs); i++)
        symtab_sort(&cutter.symtabs[i]);

    cut_wanted(&cutter, request);
    finish_new(&cutter, request->kernel_functions.count);
    array_each (kept, &request->to_renew)
        renew(&cutter, kept);

    for (size_t i = 0; i < COUNT_OF(cutter.symtabs); i++)
        symtab_deinit(&cutter.symtabs[i]);
    cfi_deinit(&cutter.cfi);
    array_deinit(&cutter.layout.segments);
    array_deinit(&cutter.slots);
    table_clear(&cutter.starts);
}
