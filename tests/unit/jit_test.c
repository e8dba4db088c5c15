/* Perf maps, jitdump files, and the labels in them. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "runtime/perfmap/jit_names.h"
#include "runtime/runtime.h"
#include "unit.h"

#define AUTO_JIT_MAP CLEANUP(jit_map_deinit)

enum {
    WRITTEN_NS = 1000
};

static uint64_t add_text(struct jit_map *map, const char *text)
{
    uint64_t taken_bytes = jit_map_add_lines(map, cursor_over(text, strlen(text)));

    jit_map_settle(map, WRITTEN_NS);
    return taken_bytes;
}

static const char *name_at(const struct jit_map *map, uint64_t address, int64_t time_ns)
{
    const struct jit_entry *entry = jit_map_find(map, address);

    return entry && entry->since_ns <= time_ns ? jit_map_name(map, entry) : "";
}

static void only_whole_and_sound_lines_count(void **state)
{
    AUTO_JIT_MAP struct jit_map map = {0};
    const char *text =
        "100 10 a b\r\n0x200 0x10 c\n\nwords\n300 10\n300 0 empty\n300 100000000 huge\n"
        "ffffffffffffffff 10 wraps\n400 10 unfinis";

    assert_int_equal(add_text(&map, text), strlen(text) - strlen("400 10 unfinis"));
    assert_int_equal(map.entries.count, 2);
    assert_string_equal(name_at(&map, 0x10f, 0), "a b");
    assert_string_equal(name_at(&map, 0x110, 0), "");
    assert_string_equal(name_at(&map, 0x200, 0), "c");
}

static void a_later_entry_names_only_later_samples(void **state)
{
    AUTO_JIT_MAP struct jit_map map = {0};

    add_text(&map, "100 10 old\n200 10 same\n");
    add_text(&map, "108 10 new\n200 10 same\n");
    assert_string_equal(name_at(&map, 0x108, 0), "");
    assert_string_equal(name_at(&map, 0x108, WRITTEN_NS), "new");
    assert_string_equal(name_at(&map, 0x100, WRITTEN_NS), "");
    assert_string_equal(name_at(&map, 0x200, 0), "same");
}

/* An entry stays unless a later one overlaps it, and has always been there if none overlaps it. */
static void overlaps_of_any_shape_give_no_wrong_name(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        AUTO_JIT_MAP struct jit_map map = {0};
        AUTO_BUFFER struct buffer text = {0};
        uint32_t starts[8], ends[COUNT_OF(starts)];

        for (size_t i = 0; i < COUNT_OF(starts); i++) {
            starts[i] = random_below(&seed, 100);
            ends[i] = starts[i] + 1 + random_below(&seed, i % 2 ? 40 : 8);
            buffer_printf(&text, "%x %x %zu\n", starts[i], ends[i] - starts[i], i);
        }
        add_text(&map, buffer_string(&text));
        for (size_t i = 0; i < COUNT_OF(starts); i++) {
            bool has_earlier = false, has_later = false;
            char name[] = {(char)('0' + i), 0};

            for (size_t other = 0; other < COUNT_OF(starts); other++) {
                bool overlaps = starts[other] < ends[i] && starts[i] < ends[other];

                has_earlier |= overlaps && other < i;
                has_later |= overlaps && other > i;
            }
            assert_that(!strcmp(name_at(&map, starts[i], WRITTEN_NS), name) == !has_later &&
                            !strcmp(name_at(&map, starts[i], 0), name) ==
                                !(has_later || has_earlier),
                        "entry %zu of\n%s", i, buffer_string(&text));
        }
    }
}

/* It loads "first" at time 5, and moves it at time 9. */
static void make_dump(struct buffer *dump)
{
    const uint64_t header[] = {UINT64_C(1) << 32 | 0x4a695444, 40, 0, 0, 0};
    const uint64_t load[] = {UINT64_C(64) << 32, 5, 0, 0x100, 0x100, 2, 0};
    const uint64_t move[] = {UINT64_C(64) << 32 | 1, 9, 0, 0x200, 0x100, 0x200, 2, 0};

    buffer_put(dump, header, sizeof header);
    buffer_put(dump, load, sizeof load);
    buffer_put(dump, BYTES("first\0\x90\xc3"));
    buffer_put(dump, move, sizeof move);
}

static void a_dump_may_be_read_at_any_length(void **state)
{
    AUTO_BUFFER struct buffer dump = {0};

    make_dump(&dump);
    for (size_t cut = 0; cut <= dump.count; cut++) {
        AUTO_JIT_MAP struct jit_map map = {0};
        uint64_t taken = jit_map_add_records(&map, cursor_over(dump.at, cut), true);

        jit_map_settle(&map, WRITTEN_NS);
        taken +=
            jit_map_add_records(&map, cursor_over(dump.at + taken, dump.count - taken), !taken);
        jit_map_settle(&map, WRITTEN_NS);
        assert_int_equal(taken, dump.count);
        assert_string_equal(name_at(&map, 0x101, 5), "first");
        assert_string_equal(name_at(&map, 0x201, 8), "");
        assert_string_equal(name_at(&map, 0x201, 9), "first");
    }
}

static void damaged_files_leave_a_sound_map(void **state)
{
    uint64_t seed = 2;

    for (int round = 0; round < 4000; round++) {
        AUTO_JIT_MAP struct jit_map map = {0};
        AUTO_BUFFER struct buffer file = {0};
        AUTO_BUFFER struct buffer room = {0};
        uint64_t end = 0;

        if (round % 2)
            make_dump(&file);
        else
            buffer_printf(&file, "100 20 JS:*f /a.js:1:2\n120 8 int A.b(int)\n130 8 JS:~ :3\n");
        random_damage(&seed, file.at, file.count);
        if (round % 2)
            jit_map_add_records(&map, cursor_over(file.at, file.count), true);
        else
            jit_map_add_lines(&map, cursor_over(file.at, file.count));
        jit_map_settle(&map, WRITTEN_NS);
        array_each (entry, &map.entries) {
            struct runtime_frame frame = {0};

            assert_true(entry->start >= end);
            end = entry->start + entry->size_bytes;
            runtime_read_label(jit_map_name(&map, entry), &room, &frame);
            assert_non_null(frame.function);
        }
    }
}

static void labels_give_the_authors_names(void **state)
{
    static const struct {
        const char *label, *function, *file;
        uint32_t line;

    } cases[] = {
        {"JS:*price /srv/shop.js:3:15", "price", "/srv/shop.js", 3},
        {"LazyCompile:~price /my shop/a.js:3", "price", "/my shop/a.js", 3},
        {"JS:^get total file:///srv/shop.mjs:7:1", "get total", "/srv/shop.mjs", 7},
        {"JS:+read node:fs:40:2", "read", "node:fs", 40},
        {"JS:~ /srv/shop.js:9:1", "(anonymous at shop.js:9)", "/srv/shop.js", 9},
        {"JS:o+'spin /a.js:7:1", "spin", "/a.js", 7},
        {"JS:o*open /a.js:7:1", "open", "/a.js", 7},
        {"JS:open /a.js:7:1", "open", "/a.js", 7},
        {"JS:wasm-function[2]-2-turbofan", "wasm-function[2]"},
        {"JS:resize-7-liftoff", "resize"},
        {"Builtin:ArrayMap", "Builtin:ArrayMap"},
        {"JS:", "JS:"},
        {"long shop.Orders.price(int)", "long shop.Orders.price(int)"},
    };
    AUTO_BUFFER struct buffer room = {0};

    each_case (wanted, cases) {
        struct runtime_frame frame = {0};

        runtime_read_label(wanted->label, &room, &frame);
        assert_string_equal(frame.function, wanted->function);
        assert_string_equal(frame.file ?: "", wanted->file ?: "");
        assert_int_equal(frame.line, wanted->line);
    }
}

static void wait_at(void *gate)
{
    eventfd_read(*(int *)gate, &(eventfd_t){0});
}

static void keep(void *gate)
{
}

/* Takes a sample in a drain of its own. */
static bool is_named(void *jit, const struct walk_context *context, struct walk *walk)
{
    processes_advance(context->processes, (struct files_time){clock_monotonic_ns()});
    walk->runtime_frame_count = 0;
    runtime_perfmap.walk.step(jit, walk, &(struct position){0});
    return walk->runtime_frames[0].function;
}

static void names_come_back_after_a_late_call(void **state)
{
    static int gate;
    int proc_fd = open(".", O_PATH | O_CLOEXEC);
    struct walk_context context = {processes_create(proc_fd, (struct file_hooks){0}),
                                   timed_calls_create(10 * NS_PER_MS), proc_fd};
    struct task_ref task_ref = {7, 7, 1, 1, 1};
    struct unwind_input input = {.task_ref = &task_ref, .uid = geteuid()};
    AUTO_FREE struct walk *walk = memory_new(struct walk);
    void *jit = runtime_perfmap.walk.create(&context);

    scratch_write_text("7/root/tmp/perf-7.map", "100 10 made\n");
    input.process = processes_find(context.processes, &task_ref);
    walk->input = &input;
    walk->depth = 1;
    walk->frames[0].pc = 0x100;

    gate = eventfd(0, 0);
    assert_false(
        timed_calls_run(context.timed_calls, procfs_resource(task_ref.pid), wait_at, keep, &gate));
    assert_false(is_named(jit, &context, walk));
    eventfd_write(gate, 1);
    for (int tries = 0; !is_named(jit, &context, walk); tries++) {
        assert_true(tries < 30000);
        usleep(1000);
    }
    runtime_perfmap.walk.destroy(jit);
    timed_calls_destroy(context.timed_calls);
    processes_destroy(context.processes);
    close(proc_fd);
    close(gate);
}

GROUP(jit, TEST(names_come_back_after_a_late_call), TEST(only_whole_and_sound_lines_count),
      TEST(a_later_entry_names_only_later_samples), TEST(overlaps_of_any_shape_give_no_wrong_name),
      TEST(a_dump_may_be_read_at_any_length), TEST(damaged_files_leave_a_sound_map),
      TEST(labels_give_the_authors_names))
