/* Kernel addresses get the name that was right when they were sampled, or none. */
#include "replay.h"

#define KERNEL_SYMBOLS                     \
    "ffffffff81000000 T _stext\n"          \
    "ffffffff81000100 T do_syscall_64\n"   \
    "ffffffff81000200 t vfs_read\n"        \
    "ffffffff810002f0 t __pfx_copy_page\n" \
    "ffffffff81000300 T copy_page\n"       \
    "ffffffff81000400 T _etext\n"          \
    "ffffffff82000000 D jiffies\n"

static const uint64_t in_core[] = {0xffffffff81000310, 0xffffffff81000220, 0xffffffff81000110};
static const uint64_t outside_core[] = {0xffffffffc0000010, 0xffffffff81000220, 0xffffffff81000110};
static const struct question all = {0, MS_PER_HOUR};

static void sample(struct replay *replay, const char *comm, const uint64_t frames[3])
{
    replay_kernel_sample(
        replay, 7, (struct sample_event){.comm = comm, .kernel_frames = frames, .kernel_depth = 3});
    replay_scan(replay, 2000);
}

static void visible_symbols_name_every_frame(void **state)
{
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS);
    struct replay *replay = replay_start((struct replay_options){0});

    sample(replay, "cat", in_core);
    assert_stacks(replay, all, "cat;do_syscall_64;vfs_read;copy_page 1\n");
    AUTO_JSON json_t *reply = replay_ask(replay, all);
    assert_false(reply_warns(reply, "kernel_names_hidden"));
    replay_stop(replay);
}

static void hidden_symbols_give_one_frame_and_a_warning(void **state)
{
    scratch_write_text("proc/kallsyms", "0000000000000000 T _stext\n"
                                        "0000000000000000 T do_syscall_64\n"
                                        "0000000000000000 T _etext\n"
                                        "0000000000000000 t xfs_read\t[xfs]\n");
    scratch_write_text("proc/modules", "xfs 4096 0 - Live 0x0000000000000000\n");
    struct replay *replay = replay_start((struct replay_options){0});

    sample(replay, "cat", in_core);
    sample(replay, "cat", outside_core);
    assert_stacks(replay, all, "cat;[kernel] 2\n");
    AUTO_JSON json_t *reply = replay_ask(replay, all);
    assert_true(reply_warns(reply, "kernel_names_hidden"));
    replay_stop(replay);
}

static void announce(struct replay *replay, const char *name, bool removed)
{
    replay_emit(replay, (struct event){.type = EVENT_KERNEL_SYMBOL,
                                       .kernel_symbol = {0xffffffffc0000000, 64, removed, name}});
}

static void bpf_programs_are_named_while_they_last(void **state)
{
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS);
    struct replay *replay = replay_start((struct replay_options){0});

    sample(replay, "1", outside_core);
    announce(replay, "bpf_prog_old", false);
    sample(replay, "2", outside_core);
    announce(replay, "bpf_prog_old", true);
    sample(replay, "3", outside_core);
    announce(replay, "bpf_prog_new", false);
    sample(replay, "4", outside_core);
    assert_stacks(replay, all,
                  "1;do_syscall_64;vfs_read;[kernel] 1\n"
                  "2;do_syscall_64;vfs_read;bpf_prog_old 1\n"
                  "3;do_syscall_64;vfs_read;[kernel] 1\n"
                  "4;do_syscall_64;vfs_read;bpf_prog_new 1\n");
    replay_stop(replay);
}

static void modules_come_and_go_unannounced(void **state)
{
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS);
    struct replay *replay = replay_start((struct replay_options){0});

    sample(replay, "1", outside_core);
    scratch_write_text("proc/modules", "xfs 4096 0 - Live 0xffffffffc0000000\n");
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS "ffffffffc0000000 t xfs_read\t[xfs]\n");
    sample(replay, "2", outside_core);
    scratch_write_text("proc/modules", "zfs 4096 1 spl, Live 0xffffffffc0000000 (POE)\n");
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS "ffffffffc0000000 t zfs_read\t[zfs]\n");
    sample(replay, "3", outside_core);
    assert_stacks(replay, all,
                  "1;do_syscall_64;vfs_read;[kernel] 1\n"
                  "2;do_syscall_64;vfs_read;xfs_read 1\n"
                  "3;do_syscall_64;vfs_read;zfs_read 1\n");
    replay_stop(replay);
}

/* After a call that never returns, the return address is already past the function's end. */
static void a_caller_is_named_by_its_call(void **state)
{
    static const uint64_t frames[] = {0xffffffff81000310, 0xffffffff810002f0, 0xffffffff81000110};
    scratch_write_text("proc/kallsyms", KERNEL_SYMBOLS);
    struct replay *replay = replay_start((struct replay_options){0});

    sample(replay, "cat", frames);
    assert_stacks(replay, all, "cat;do_syscall_64;vfs_read;copy_page 1\n");
    replay_stop(replay);
}

GROUP(kernel_names, TEST(visible_symbols_name_every_frame),
      TEST(hidden_symbols_give_one_frame_and_a_warning),
      TEST(bpf_programs_are_named_while_they_last), TEST(modules_come_and_go_unannounced),
      TEST(a_caller_is_named_by_its_call))
