#include "profile/notes.h"

#include <sys/param.h>

#include "base/compress.h"
#include "base/cursor.h"

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void address_list_tidy(address_list *list)
{
    array_sort(list, compare_numbers);
    array_drop_repeats(list, );
}

void notes_init(struct notes *notes)
{
    *notes = (struct notes){0};
    pool_append(&notes->strings, "", 1);
}

void notes_deinit(struct notes *notes)
{
    pool_clear(&notes->strings);
    array_deinit(&notes->functions);
    array_deinit(&notes->addresses);
    array_deinit(&notes->positions);
    array_deinit(&notes->checksums);
}

uint32_t notes_add_string(struct notes *notes, const char *text)
{
    return text ? pool_intern_string(&notes->strings, text) : 0;
}

void notes_set(struct notes *notes, enum fact fact, const char *value)
{
    notes->facts[fact] = notes_add_string(notes, value);
}

static int compare_functions(const void *left, const void *right)
{
    const struct noted_function *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(b->size_bytes, a->size_bytes) ?: COMPARE(a->name, b->name);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct noted_address *a = left, *b = right;

    return COMPARE(a->address, b->address) ?: COMPARE(b->position_count, a->position_count)
           ?: COMPARE(b->first_position, a->first_position);
}

void notes_sort(struct notes *notes)
{
    array_sort(&notes->functions, compare_functions);
    array_drop_repeats(&notes->functions, .start);
    array_sort(&notes->addresses, compare_addresses);
    array_drop_repeats(&notes->addresses, .address);
}

void notes_absorb(struct notes *notes, const struct notes *more)
{
    AUTO_FREE uint32_t *id_for = memory_alloc(pool_count(&more->strings), sizeof *id_for);
    uint32_t base = (uint32_t)notes->positions.count;

    for (uint32_t id = 0; id < pool_count(&more->strings); id++)
        id_for[id] = notes_add_string(notes, notes_string(more, id));
    array_each (function, &more->functions)
        array_push(&notes->functions, (struct noted_function){function->start, function->size_bytes,
                                                              id_for[function->name]});
    array_each (position, &more->positions)
        array_push(&notes->positions,
                   (struct noted_position){id_for[position->function], id_for[position->file],
                                           position->line});
    array_each (noted, &more->addresses)
        array_push(&notes->addresses,
                   (struct noted_address){noted->address, base + noted->first_position,
                                          noted->position_count});
    notes_sort(notes);
}

static uint32_t copy_string(struct notes *notes, const struct notes *from, uint32_t id)
{
    return notes_add_string(notes, notes_string(from, id));
}

void notes_excerpt(struct notes *notes, const struct notes *all, const address_list *addresses)
{
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        notes_set(notes, fact, notes_fact(all, fact));
    array_each (address, addresses) {
        const struct noted_function *function = notes_find_function(all, *address);
        const struct noted_address *noted = notes_find_address(all, *address);

        if (function)
            array_push(&notes->functions,
                       (struct noted_function){function->start, function->size_bytes,
                                               copy_string(notes, all, function->name)});
        if (noted)
            array_push(&notes->addresses,
                       (struct noted_address){*address, (uint32_t)notes->positions.count,
                                              noted->position_count});
        for (uint32_t i = 0; noted && i < noted->position_count; i++) {
            struct noted_position position = all->positions.at[noted->first_position + i];

            position.function = copy_string(notes, all, position.function);
            position.file = copy_string(notes, all, position.file);
            array_push(&notes->positions, position);
        }
    }
    notes_sort(notes);
}

const struct noted_address *notes_find_address(const struct notes *notes, uint64_t address)
{
    size_t rank = array_rank(&notes->addresses, address, address);

    return rank && notes->addresses.at[rank - 1].address == address ? &notes->addresses.at[rank - 1]
                                                                    : NULL;
}

const struct noted_function *notes_find_function(const struct notes *notes, uint64_t address)
{
    enum {
        MAX_NESTED = 8
    };
    size_t rank = array_rank(&notes->functions, start, address);

    for (size_t back = 1; back <= MIN(rank, MAX_NESTED); back++) {
        const struct noted_function *function = &notes->functions.at[rank - back];

        if (address - function->start < function->size_bytes)
            return function;
    }
    return NULL;
}

uint32_t notes_find_checksum(const struct notes *notes, uint32_t file)
{
    array_each (checksum, &notes->checksums) {
        if (checksum->file == file)
            return checksum->md5;
    }
    return 0;
}

void notes_put(const struct notes *notes, struct buffer *out)
{
    uint64_t before = 0;

    buffer_put_uleb(out, pool_count(&notes->strings) - 1);
    for (uint32_t id = 1; id < pool_count(&notes->strings); id++)
        buffer_put_string(out, notes_string(notes, id));
    buffer_put_uleb(out, FACT_COUNT);
    for (size_t fact = 0; fact < FACT_COUNT; fact++)
        buffer_put_uleb(out, notes->facts[fact]);

    buffer_put_uleb(out, notes->functions.count);
    array_each (function, &notes->functions) {
        buffer_put_uleb(out, function->start - before);
        buffer_put_uleb(out, function->size_bytes);
        buffer_put_uleb(out, function->name);
        before = function->start;
    }

    before = 0;
    buffer_put_uleb(out, notes->addresses.count);
    array_each (noted, &notes->addresses) {
        buffer_put_uleb(out, noted->address - before);
        buffer_put_uleb(out, noted->position_count);
        for (uint32_t i = 0; i < noted->position_count; i++) {
            const struct noted_position *position = &notes->positions.at[noted->first_position + i];

            buffer_put_uleb(out, position->function);
            buffer_put_uleb(out, position->file);
            buffer_put_uleb(out, position->line);
            buffer_put_uleb(out, position->copy);
        }
        before = noted->address;
    }

    buffer_put_uleb(out, notes->checksums.count);
    array_each (checksum, &notes->checksums) {
        buffer_put_uleb(out, checksum->file);
        buffer_put_uleb(out, checksum->md5);
    }
}

void notes_pack(const struct notes *notes, struct buffer *packed)
{
    AUTO_BUFFER struct buffer out = {0};

    notes_put(notes, &out);
    compress_pack(&out, packed);
}

static void take_functions(struct cursor *in, struct notes *notes)
{
    struct noted_function function = {0};

    for (uint32_t count = cursor_count(in); count > 0; count--) {
        function.start += cursor_uleb(in);
        function.size_bytes = cursor_index(in, UINT32_MAX);
        function.name = cursor_index(in, pool_count(&notes->strings));
        array_push(&notes->functions, function);
    }
}

static void take_addresses(struct cursor *in, struct notes *notes)
{
    struct noted_address noted = {0};

    for (uint32_t count = cursor_count(in); count > 0; count--) {
        noted.address += cursor_uleb(in);
        noted.first_position = (uint32_t)notes->positions.count;
        noted.position_count = cursor_count(in);
        array_push(&notes->addresses, noted);
        for (uint32_t i = 0; i < noted.position_count; i++) {
            struct noted_position position;

            position.function = cursor_index(in, pool_count(&notes->strings));
            position.file = cursor_index(in, pool_count(&notes->strings));
            position.line = cursor_index(in, UINT64_MAX);
            position.copy = cursor_index(in, UINT64_MAX);
            array_push(&notes->positions, position);
        }
    }
}

void notes_take(struct notes *notes, struct cursor *in)
{
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        const char *text = cursor_string(in);

        pool_append(&notes->strings, text, strlen(text) + 1);
    }
    for (uint32_t fact = 0, count = cursor_index(in, FACT_COUNT + 1); fact < count; fact++)
        notes->facts[fact] = cursor_index(in, pool_count(&notes->strings));
    take_functions(in, notes);
    take_addresses(in, notes);
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        uint32_t file = cursor_index(in, pool_count(&notes->strings));

        array_push(&notes->checksums,
                   (struct noted_checksum){file, cursor_index(in, pool_count(&notes->strings))});
    }
}

bool notes_unpack(struct notes *notes, const struct buffer *packed)
{
    AUTO_BUFFER struct buffer plain = {0};

    notes_deinit(notes);
    notes_init(notes);
    if (!packed->count || !compress_unpack(packed, &plain))
        return !packed->count;

    struct cursor in = cursor_over(plain.at, plain.count);
    notes_take(notes, &in);
    if (!in.failed && !in.left)
        return true;
    notes_deinit(notes);
    notes_init(notes);
    return false;
}
