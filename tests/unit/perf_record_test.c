/* Side-band records, laid out as in perf_event_open(2). */
#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "capture/perf/perf_record.h"
#include "unit.h"

struct mmap2_body {
    uint32_t pid, tid;
    uint64_t address, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[16];
};

struct task_body {
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct comm_body {
    uint32_t pid, tid;
    char comm[8];
};

struct ksymbol_body {
    uint64_t address;
    uint32_t length;
    uint16_t type, flags;
    char name[16];
};

static const struct mmap2_body mapping = {7, 8,  0x1000, 0x3000, 0x2000, 259,
                                          3, 99, 1,      5,      2,      "/bin/a b"};

static void put_record(struct buffer *ring, uint32_t type, uint16_t misc, const void *body,
                       size_t size_bytes)
{
    const int64_t time_ns = 1234;
    struct perf_event_header header = {type, misc,
                                       (uint16_t)(sizeof header + size_bytes + sizeof time_ns)};
    buffer_put(ring, &header, sizeof header);
    buffer_put(ring, body, size_bytes);
    buffer_put(ring, &time_ns, sizeof time_ns);
}

#define PUT(ring, type, misc, ...) put_record(ring, type, misc, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static struct event take(struct cursor *records, enum event_type type)
{
    struct event event;
    assert_true(perf_record_take(records, &event));
    assert_int_equal(event.type, type);
    assert_int_equal(event.time_ns, 1234);
    return event;
}

static void each_kind_is_decoded(void **state)
{
    AUTO_BUFFER struct buffer ring = {0};
    PUT(&ring, PERF_RECORD_FORK, 0, (struct task_body){7, 5, 7, 6});
    PUT(&ring, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, (struct comm_body){7, 7, "sh"});
    PUT(&ring, PERF_RECORD_MMAP2, 0, mapping);
    PUT(&ring, PERF_RECORD_EXIT, 0, (struct task_body){7, 5, 7, 5});
    PUT(&ring, PERF_RECORD_KSYMBOL, 0,
        (struct ksymbol_body){0xffff0000, 64, 1, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, "bpf_prog"});
    PUT(&ring, PERF_RECORD_LOST, 0, (uint64_t[]){1, 42});
    PUT(&ring, PERF_RECORD_THROTTLE, 0, (uint64_t[]){1234, 1, 1});
    struct cursor records = cursor_over(ring.at, ring.count);

    struct event fork = take(&records, EVENT_FORK);
    assert_true(fork.pid == 7 && fork.parent_pid == 5);
    assert_int_equal(take(&records, EVENT_EXEC).pid, 7);
    struct map_event map = take(&records, EVENT_MAP).map;
    assert_true(map.start == 0x1000 && map.end == 0x4000 && map.offset == 0x2000);
    assert_true(map.device == makedev(259, 3) && map.inode == 99);
    assert_string_equal(map.path, "/bin/a b");
    assert_int_equal(take(&records, EVENT_EXIT).pid, 7);
    struct kernel_symbol_event symbol = take(&records, EVENT_KERNEL_SYMBOL).kernel_symbol;
    assert_true(symbol.address == 0xffff0000 && symbol.size_bytes == 64 && symbol.removed);
    assert_string_equal(symbol.name, "bpf_prog");
    struct loss_event loss = take(&records, EVENT_LOSS).loss;
    assert_true(loss.what == LOSS_MAPPINGS && loss.count == 42);
    loss = take(&records, EVENT_LOSS).loss;
    assert_true(loss.what == LOSS_THROTTLING && loss.count == 1);
    assert_int_equal(records.left, 0);
}

static void threads_are_told_from_processes(void **state)
{
    AUTO_BUFFER struct buffer ring = {0};
    PUT(&ring, PERF_RECORD_FORK, 0, (struct task_body){7, 7, 9, 8});
    PUT(&ring, PERF_RECORD_COMM, 0, (struct comm_body){7, 9, "renamed"});
    struct cursor records = cursor_over(ring.at, ring.count);

    struct event start = take(&records, EVENT_THREAD_START);
    assert_true(start.pid == 7 && start.tid == 9 && start.parent_tid == 8);
    struct event rename = take(&records, EVENT_RENAME);
    assert_int_equal(rename.tid, 9);
    assert_string_equal(rename.name, "renamed");
}

static void exits_of_threads_and_strangers_are_stepped_over(void **state)
{
    AUTO_BUFFER struct buffer ring = {0};
    struct event event;
    PUT(&ring, PERF_RECORD_EXIT, 0, (struct task_body){7, 5, 8, 5});
    PUT(&ring, PERF_RECORD_FORK, 0, (struct task_body){0}); /* outside the pid namespace */
    PUT(&ring, 999, 0, mapping);
    PUT(&ring, PERF_RECORD_MMAP2, 0, mapping);
    struct cursor records = cursor_over(ring.at, ring.count);

    for (int i = 0; i < 3; i++)
        assert_false(perf_record_take(&records, &event));
    assert_int_equal(take(&records, EVENT_MAP).pid, 7);
}

static void a_short_record_is_no_event(void **state)
{
    AUTO_BUFFER struct buffer ring = {0};
    struct event event;
    PUT(&ring, PERF_RECORD_MMAP2, 0, mapping);

    for (size_t size_bytes = 1; size_bytes < ring.count; size_bytes++) {
        AUTO_FREE uint8_t *cut = memory_copy(ring.at, size_bytes);
        struct cursor records = cursor_over(cut, size_bytes);
        assert_false(perf_record_take(&records, &event));
        assert_int_equal(records.left, 0);
    }
    ((struct perf_event_header *)ring.at)->size = 0;
    struct cursor records = cursor_over(ring.at, ring.count);
    assert_false(perf_record_take(&records, &event));
    assert_int_equal(records.left, 0);
}

GROUP(perf_record, TEST(each_kind_is_decoded), TEST(threads_are_told_from_processes),
      TEST(exits_of_threads_and_strangers_are_stepped_over), TEST(a_short_record_is_no_event))
