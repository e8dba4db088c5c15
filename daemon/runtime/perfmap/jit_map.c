#include "runtime/perfmap/jit_map.h"

#include <sys/param.h>

enum {
    MAX_NAME_BYTES = 1024,
    MAX_LINE_BYTES = 64 * 1024,
    MAX_LOSERS = 32
};

bool jit_fingerprint_resembles(const struct jit_fingerprint *a, const struct jit_fingerprint *b)
{
    static const struct jit_fingerprint unread;
    size_t same = 0;

    for (size_t i = 0; i < JIT_FINGERPRINT_BYTES; i++)
        same += a->bytes[i] == b->bytes[i];
    return 4 * same >= 3 * (size_t)JIT_FINGERPRINT_BYTES && memcmp(a, &unread, sizeof unread) != 0;
}

void jit_map_deinit(struct jit_map *map)
{
    array_deinit(&map->entries);
    buffer_deinit(&map->names);
    *map = (struct jit_map){0};
}

size_t jit_map_size_bytes(const struct jit_map *map)
{
    return array_size_bytes(&map->entries) + map->names.capacity;
}

static void add(struct jit_map *map, uint64_t start, uint64_t size_bytes, const char *name,
                size_t name_bytes, int64_t since_ns)
{
    if (size_bytes == 0 || size_bytes > UINT32_MAX || start + size_bytes < start || name_bytes == 0)
        return;
    array_push(&map->entries, (struct jit_entry){start, (uint32_t)size_bytes,
                                                 (uint32_t)map->names.count, since_ns});
    buffer_printf(&map->names, "%.*s", (int)MIN(name_bytes, MAX_NAME_BYTES), name);
    buffer_put(&map->names, "", 1);
}

/* Lines read "START SIZE name", in hex. */
uint64_t jit_map_add_lines(struct jit_map *map, struct cursor input)
{
    AUTO_BUFFER struct buffer line = {0};
    size_t given_bytes = input.left;

    for (const uint8_t *end; input.left && (end = memchr(input.at, '\n', input.left));
         line.count = 0) {
        size_t length = (size_t)(end - input.at);
        char *size, *name;

        buffer_put(&line, cursor_take(&input, length + 1), length);

        uint64_t start = strtoull(buffer_string(&line), &size, 16);
        uint64_t size_bytes = strtoull(size, &name, 16);
        if (size != (char *)line.at && name != size && *name == ' ')
            add(map, start, size_bytes, name + 1, strcspn(name + 1, "\r"), 0);
    }
    return input.left > MAX_LINE_BYTES ? given_bytes : given_bytes - input.left;
}

static void add_moved(struct jit_map *map, struct cursor body, int64_t time_ns)
{
    uint64_t from = cursor_read(&body, uint64_t), to = cursor_read(&body, uint64_t);
    uint64_t size_bytes = cursor_read(&body, uint64_t);
    const struct jit_entry *old = jit_map_find(map, from);

    /* Among those that are not settled, only the latest few are worth going through. */
    for (size_t i = MAX(map->settled + MAX_NAME_BYTES, map->entries.count) - MAX_NAME_BYTES;
         i < map->entries.count; i++)
        old = map->entries.at[i].start == from ? &map->entries.at[i] : old;

    AUTO_FREE char *name = memory_copy_string(old ? jit_map_name(map, old) : "[unknown]");
    add(map, to, size_bytes, name, strlen(name), time_ns);
}

uint64_t jit_map_add_records(struct jit_map *map, struct cursor input, bool at_start)
{
    enum {
        MAGIC = 0x4a695444,
        LOAD = 0,
        MOVE = 1,
        COUNTS_CYCLES = 1,
        IDS_BYTES = 16
    };
    struct header {
        uint32_t magic, version, size_bytes, machine, padding, pid;
        uint64_t time, flags;
    };
    struct prefix {
        uint32_t id, size_bytes;
        int64_t time_ns;
    };
    uint64_t taken_bytes = 0;

    if (at_start) {
        struct cursor start = input;
        struct header header = cursor_read(&start, struct header);

        if (header.magic != MAGIC || header.size_bytes < sizeof header)
            return 0;
        map->has_times = !(header.flags & COUNTS_CYCLES);
        cursor_take(&input, taken_bytes = header.size_bytes);
    }
    while (input.left >= sizeof(struct prefix)) {
        struct cursor rest = input;
        struct prefix prefix = cursor_read(&rest, struct prefix);
        int64_t time_ns = map->has_times ? prefix.time_ns : 0;

        /* A load's name comes before its code, which is not needed. */
        if (prefix.size_bytes < sizeof prefix ||
            input.left < MIN(prefix.size_bytes, MAX_LINE_BYTES))
            break;

        struct cursor body =
            cursor_split(&rest, MIN(prefix.size_bytes, MAX_LINE_BYTES) - sizeof prefix);
        cursor_take(&body, IDS_BYTES);
        if (prefix.id == MOVE) {
            add_moved(map, body, time_ns);
        } else if (prefix.id == LOAD) {
            uint64_t start = cursor_read(&body, uint64_t),
                     size_bytes = cursor_read(&body, uint64_t);
            const char *name = (cursor_take(&body, sizeof(uint64_t)), cursor_string(&body));

            add(map, start, size_bytes, name, strlen(name), time_ns);
        }
        taken_bytes += prefix.size_bytes;
        cursor_take(&input, prefix.size_bytes);
    }
    return taken_bytes;
}

static int compare_starts(const void *left, const void *right)
{
    const struct jit_entry *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name);
}

static uint64_t end_of(const struct jit_entry *entry)
{
    return entry->start + entry->size_bytes;
}

/* Entries that have lost their place, and reach past the sweep. Their code was still there once, so
 * what they overlap is either older and gone, or newer and was not there from the start. */
struct losers {
    struct loser {
        uint64_t end;
        uint32_t name;
    } at[MAX_LOSERS];
    size_t count;
};

/* Joining two errs towards having no name. */
static void add_loser(struct losers *losers, struct jit_entry entry)
{
    struct loser loser = {end_of(&entry), entry.name}, *last = &losers->at[MAX_LOSERS - 1];

    if (losers->count < MAX_LOSERS)
        losers->at[losers->count++] = loser;
    else
        *last = (struct loser){MAX(last->end, loser.end), MAX(last->name, loser.name)};
}

/* Forgets those that end before the entry. Returns whether one that is left came after it. */
static bool is_overwritten(struct losers *losers, const struct jit_entry *entry)
{
    bool has_later = false;

    for (size_t i = losers->count; i-- > 0;) {
        if (losers->at[i].end <= entry->start)
            losers->at[i] = losers->at[--losers->count];
        else
            has_later |= losers->at[i].name > entry->name;
    }
    return has_later;
}

/* `kept` has no overlaps, and none that starts after the entry. */
static void keep_later(const struct jit_map *map, struct jit_entry *kept, size_t *count,
                       struct losers *losers, struct jit_entry entry, int64_t written_ns)
{
    bool has_lost = is_overwritten(losers, &entry);

    if (losers->count && !map->has_times)
        entry.since_ns = written_ns;
    if (*count && end_of(&kept[*count - 1]) > entry.start) {
        struct jit_entry *other = &kept[*count - 1],
                         *later = other->name > entry.name ? other : &entry;
        bool is_again = other->start == entry.start &&
                        strcmp(jit_map_name(map, other), jit_map_name(map, &entry)) == 0;

        if (is_again)
            later->since_ns = MIN(other->since_ns, entry.since_ns);
        else if (!map->has_times)
            later->since_ns = written_ns;
        if (later == other)
            has_lost = true;
        else if (end_of(&kept[--*count]) > end_of(&entry))
            add_loser(losers, *other);
    }
    if (has_lost)
        add_loser(losers, entry);
    else
        kept[(*count)++] = entry;
}

void jit_map_settle(struct jit_map *map, int64_t written_ns)
{
    size_t total = map->entries.count, count = 0;
    struct jit_entry *all = map->entries.at;
    struct losers losers = {0};

    if (map->settled == total)
        return;

    struct jit_entry *kept = memory_resize(NULL, total, sizeof *kept);
    qsort(all + map->settled, total - map->settled, sizeof *all, compare_starts);
    for (size_t old = 0, fresh = map->settled; old < map->settled || fresh < total;) {
        bool takes_old =
            fresh == total || (old < map->settled && all[old].start <= all[fresh].start);

        keep_later(map, kept, &count, &losers, all[takes_old ? old++ : fresh++], written_ns);
    }
    memory_free(all);
    map->entries.at = kept;
    map->entries.capacity = total;
    map->entries.count = map->settled = count;
}

const struct jit_entry *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct {
        const struct jit_entry *at;
        size_t count;
    } settled = {map->entries.at, map->settled};
    size_t rank = array_rank(&settled, start, address);

    return rank && address - settled.at[rank - 1].start < settled.at[rank - 1].size_bytes
               ? &settled.at[rank - 1]
               : NULL;
}
