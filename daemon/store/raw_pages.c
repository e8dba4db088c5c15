#include "store/raw_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"

#define MAGIC "SQLite format 3"
#define MAX_ROW_BYTES (128 * MIB)
#define LOCK_BYTE (1024 * MIB) /* the page that has it is never used */

enum {
    USUAL_PAGE_BYTES = 4096,
    MAX_DEPTH = 32,

    FILE_HEADER_BYTES = 100,
    PAGE_SIZE_AT = 16,
    USER_VERSION_AT = 60,

    WAL_HEADER_BYTES = 32,
    WAL_SALT_AT = 16,
    FRAME_HEADER_BYTES = 24,
    SALT_BYTES = 8,

    INDEX_INTERIOR = 2,
    TABLE_INTERIOR = 5,
    INDEX_LEAF = 10,
    TABLE_LEAF = 13,

    POINTER_BYTES = 5,
    POINTER_TO_PARENT = 5,
};

struct frame {
    uint32_t key; /* the page */
    off_t offset;
};

struct raw_pages {
    int fd, wal_fd;
    size_t page_bytes;
    uint32_t count;
    struct table frames; /* the latest of each page that the WAL has */
    bool *is_visited;
    int64_t user_version;
};

struct walk {
    struct raw_pages *pages;
    raw_row_visitor *visit;
    void *context;
    struct buffer payload;
    bool is_damaged;
};

static uint64_t take_big_endian(struct cursor *in, size_t size_bytes)
{
    uint64_t value = 0;

    while (size_bytes--)
        value = value << 8 | cursor_read(in, uint8_t);
    return value;
}

static uint32_t word_at(const uint8_t *bytes)
{
    return (uint32_t)take_big_endian(&(struct cursor){bytes, 4}, 4);
}

static uint64_t take_varint(struct cursor *in)
{
    uint64_t value = 0;

    for (int i = 0; i < 8; i++) {
        uint8_t byte = cursor_read(in, uint8_t);

        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | cursor_read(in, uint8_t);
}

static bool read_exactly(int fd, void *bytes, size_t size_bytes, off_t offset)
{
    return pread(fd, bytes, size_bytes, offset) == (ssize_t)size_bytes;
}

static bool read_part(struct raw_pages *pages, uint32_t page, size_t at, void *bytes,
                      size_t size_bytes)
{
    const struct frame *frame = table_find(&pages->frames, &page);

    if (page == 0 || page > pages->count)
        return false;
    return frame ? read_exactly(pages->wal_fd, bytes, size_bytes, frame->offset + (off_t)at)
                 : read_exactly(pages->fd, bytes, size_bytes,
                                (off_t)((page - 1) * pages->page_bytes + at));
}

/* Checksums are not asked for: SQLite would drop all that follows one bad frame. */
static void index_wal(struct raw_pages *pages)
{
    AUTO_ARRAY ARRAY(struct frame) uncommitted = {0};
    uint8_t header[WAL_HEADER_BYTES], frame[FRAME_HEADER_BYTES];
    off_t step = (off_t)(FRAME_HEADER_BYTES + pages->page_bytes);

    if (!read_exactly(pages->wal_fd, header, sizeof header, 0))
        return;
    for (off_t at = WAL_HEADER_BYTES; read_exactly(pages->wal_fd, frame, sizeof frame, at);
         at += step) {
        if (memcmp(frame + 8, header + WAL_SALT_AT, SALT_BYTES) != 0 || !word_at(frame))
            continue;
        array_push(&uncommitted, (struct frame){word_at(frame), at + FRAME_HEADER_BYTES});
        if (!word_at(frame + 4))
            continue;
        array_each (committed, &uncommitted)
            *(struct frame *)table_ensure(&pages->frames, &committed->key) = *committed;
        uncommitted.count = 0;
    }
}

static size_t page_bytes_in(const uint8_t header[FILE_HEADER_BYTES])
{
    size_t size_bytes = (size_t)header[PAGE_SIZE_AT] << 8 | (size_t)header[PAGE_SIZE_AT + 1] << 16;

    return memcmp(header, MAGIC, sizeof MAGIC) == 0 && size_bytes >= 512 && size_bytes <= 65536 &&
                   powerof2(size_bytes)
               ? size_bytes
               : 0;
}

struct error *raw_pages_open(const char *path, struct raw_pages **opened)
{
    AUTO_FREE char *wal_path = memory_format("%s-wal", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int wal_fd = fd < 0 ? -1 : open(wal_path, O_RDONLY | O_CLOEXEC);
    uint8_t header[FILE_HEADER_BYTES] = {0};

    if (fd < 0 || (wal_fd < 0 && errno != ENOENT))
        return error_from_errno("cannot read %s", fd < 0 ? path : wal_path);

    struct raw_pages *pages = *opened = memory_new(struct raw_pages);
    read_exactly(fd, header, sizeof header, 0);
    *pages = (struct raw_pages){.fd = file_take(&fd),
                                .wal_fd = file_take(&wal_fd),
                                .page_bytes = page_bytes_in(header) ?: USUAL_PAGE_BYTES,
                                .frames = TABLE_BY_KEY(struct frame)};
    index_wal(pages);
    pages->count = (uint32_t)((size_t)MAX(lseek(pages->fd, 0, SEEK_END), 0) / pages->page_bytes) +
                   pages->frames.count + 1;
    pages->is_visited = memory_alloc((size_t)pages->count + 1, sizeof *pages->is_visited);
    if (read_part(pages, 1, 0, header, sizeof header) && page_bytes_in(header))
        pages->user_version = word_at(header + USER_VERSION_AT);
    return NULL;
}

void raw_pages_close(struct raw_pages **pages)
{
    if (!*pages)
        return;
    file_close_at(&(*pages)->fd);
    file_close_at(&(*pages)->wal_fd);
    table_clear(&(*pages)->frames);
    memory_free((*pages)->is_visited);
    memory_free(TAKE(*pages));
}

int64_t raw_pages_user_version(const struct raw_pages *pages)
{
    return pages->user_version;
}

/* No column of profd's holds a float, so one is damage. */
static bool take_value(struct cursor *in, uint64_t type, struct raw_value *value)
{
    static const uint8_t integer_bytes[] = {0, 1, 2, 3, 4, 6, 8};

    *value = (struct raw_value){type ? RAW_INTEGER : RAW_NULL};
    if (type >= 12) {
        value->type = type % 2 ? RAW_TEXT : RAW_BLOB;
        value->bytes = cursor_split(in, (type - 12) / 2);
    } else if (type == 8 || type == 9) {
        value->integer = (int64_t)type - 8;
    } else if (type >= COUNT_OF(integer_bytes)) {
        return false;
    } else if (type) {
        unsigned spare_bits = 64 - 8U * integer_bytes[type];

        value->integer =
            (int64_t)(take_big_endian(in, integer_bytes[type]) << spare_bits) >> spare_bits;
    }
    return !in->failed;
}

static bool parse_row(const struct buffer *payload, struct raw_row *row)
{
    struct cursor body = cursor_over(payload->at, payload->count);
    struct cursor types = cursor_split(&body, take_varint(&(struct cursor){body.at, body.left}));

    take_varint(&types);
    for (row->count = 0; types.left; row->count++) {
        if (row->count == RAW_MAX_COLUMNS ||
            !take_value(&body, take_varint(&types), &row->values[row->count]))
            return false;
    }
    return row->count > 0 && !types.failed;
}

static size_t local_bytes(size_t page_bytes, size_t payload_bytes, bool is_table)
{
    size_t most = is_table ? page_bytes - 35 : (page_bytes - 12) * 64 / 255 - 23;
    size_t least = (page_bytes - 12) * 32 / 255 - 23;

    if (payload_bytes <= most)
        return payload_bytes;

    size_t fitting = least + (payload_bytes - least) % (page_bytes - 4);
    return fitting <= most ? fitting : least;
}

/* Fills the payload up to its size, and returns whether all of it could be read. */
static bool add_overflow(struct walk *walk, uint32_t page, size_t payload_bytes)
{
    struct buffer *payload = &walk->payload;
    size_t at = payload->count;
    uint8_t next[4];

    array_extend(payload, payload_bytes);
    for (; at < payload_bytes; page = word_at(next)) {
        size_t size_bytes = MIN(payload_bytes - at, walk->pages->page_bytes - sizeof next);

        if (!read_part(walk->pages, page, 0, next, sizeof next) ||
            !read_part(walk->pages, page, sizeof next, payload->at + at, size_bytes))
            return false;
        at += size_bytes;
    }
    return true;
}

static void visit_row(struct walk *walk, struct cursor cell, bool is_table)
{
    size_t payload_bytes = take_varint(&cell);
    int64_t id = is_table ? (int64_t)take_varint(&cell) : 0;
    struct cursor local =
        cursor_split(&cell, local_bytes(walk->pages->page_bytes, payload_bytes, is_table));
    struct raw_row row;

    if (cell.failed || payload_bytes > MAX_ROW_BYTES) {
        walk->is_damaged = true;
        return;
    }
    walk->payload.count = 0;
    buffer_put(&walk->payload, local.at, local.left);
    row.is_whole = add_overflow(walk, (uint32_t)take_big_endian(&cell, 4), payload_bytes);

    bool is_row = parse_row(&walk->payload, &row);
    walk->is_damaged |= !is_row || !row.is_whole;
    if (!is_row)
        return;
    /* An INTEGER PRIMARY KEY is stored as the row's id, and profd's tables have theirs first. */
    if (is_table && row.values[0].type == RAW_NULL)
        row.values[0] = (struct raw_value){RAW_INTEGER, id};
    walk->visit(walk->context, &row);
}

static void visit_page(struct walk *walk, uint32_t page, int depth)
{
    struct raw_pages *pages = walk->pages;
    AUTO_FREE uint8_t *bytes = memory_alloc(pages->page_bytes, 1);
    struct cursor header = cursor_over(bytes, pages->page_bytes);

    if (depth < MAX_DEPTH && read_part(pages, page, 0, bytes, pages->page_bytes) &&
        !pages->is_visited[page])
        pages->is_visited[page] = true;
    else
        memset(bytes, 0, pages->page_bytes);
    cursor_take(&header, page == 1 ? FILE_HEADER_BYTES : 0);

    uint8_t type = cursor_read(&header, uint8_t);
    bool is_interior = type == TABLE_INTERIOR || type == INDEX_INTERIOR;
    if (!is_interior && type != TABLE_LEAF && type != INDEX_LEAF) {
        walk->is_damaged = true;
        return;
    }
    cursor_take(&header, 2); /* the first free block */

    uint64_t cells = take_big_endian(&header, 2);
    cursor_take(&header, 3); /* where the cells begin, and the bytes wasted among them */

    uint32_t last_child = is_interior ? (uint32_t)take_big_endian(&header, 4) : 0;
    for (; cells && !header.failed; cells--) {
        struct cursor cell = cursor_over(bytes, pages->page_bytes);

        cursor_take(&cell, take_big_endian(&header, 2));
        if (is_interior)
            visit_page(walk, (uint32_t)take_big_endian(&cell, 4), depth + 1);
        if (type != TABLE_INTERIOR)
            visit_row(walk, cell, type == TABLE_LEAF);
    }
    if (is_interior)
        visit_page(walk, last_child, depth + 1);
}

/* For auto-vacuum, pointer maps say whose child each page is. 0 for any other sort of page. */
static uint32_t parent_of(struct raw_pages *pages, uint32_t page)
{
    uint32_t group = (uint32_t)(pages->page_bytes / POINTER_BYTES + 1);
    uint32_t map = page < 2 ? page : (page - 2) / group * group + 2;
    uint8_t pointer[POINTER_BYTES];

    map += map == LOCK_BYTE / pages->page_bytes + 1;
    return page > map &&
                   read_part(pages, map, (size_t)(page - map - 1) * POINTER_BYTES, pointer,
                             sizeof pointer) &&
                   pointer[0] == POINTER_TO_PARENT
               ? word_at(pointer + 1)
               : 0;
}

static bool is_beneath(struct raw_pages *pages, uint32_t page, uint32_t root)
{
    for (int depth = 0; depth < MAX_DEPTH && page && page != root; depth++)
        page = parent_of(pages, page);
    return page == root;
}

bool raw_pages_read_tree(struct raw_pages *pages, uint32_t root, raw_row_visitor *visit,
                         void *context)
{
    struct walk walk = {.pages = pages, .visit = visit, .context = context};

    visit_page(&walk, root, 0);
    for (uint32_t page = 1; walk.is_damaged && root && page <= pages->count; page++) {
        if (!pages->is_visited[page] && is_beneath(pages, page, root))
            visit_page(&walk, page, 0);
    }
    buffer_deinit(&walk.payload);
    return !walk.is_damaged;
}
