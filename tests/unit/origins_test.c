/* Ways into the kernel, and shapes of call trees, that the machine cannot stage at will. */
#include "replay.h"

static void the_way_in_is_read_from_the_stack(void **state)
{
    static const struct {
        const char *entry;
        bool is_interrupt;
        const char *stack;
    } cases[] = {
        {"read", false, "vfs_read\n__x64_sys_read\ndo_syscall_64\nentry_SYSCALL_64_after_hwframe"},
        {"read", false,
         "handle_mm_fault\nexc_page_fault\nasm_exc_page_fault\n_copy_to_iter\n__x64_sys_read\n"
         "do_syscall_64"},
        {"clock_nanosleep", false, "hrtimer_nanosleep\n__se_sys_clock_nanosleep\ndo_syscall_64"},
        {"syscall", false, "do_syscall_64\nentry_SYSCALL_64_after_hwframe"},
        {"page_fault", false, "handle_mm_fault\nexc_page_fault\nasm_exc_page_fault"},
        {"invalid_op", false, "exc_invalid_op\nasm_exc_invalid_op"},
        {"kernel_thread", false, "worker_thread\nkthread\nret_from_fork"},
        {"interrupt", true,
         "nvme_irq\ncommon_interrupt\nasm_common_interrupt\nvfs_read\n__x64_sys_read"},
        {"interrupt", true, "asm_sysvec_call_function\nhandle_mm_fault\nasm_exc_page_fault"},
        {"softirq", true, "net_rx_action\nhandle_softirqs\nirq_exit_rcu\nasm_common_interrupt"},
        {"softirq", true, "net_rx_action\n__do_softirq\nudp_sendmsg\n__x64_sys_sendto"},
    };
    struct replay *replay = replay_start((struct replay_options){0});

    each_case (known, cases) {
        int64_t since_ms = (known - cases) * MS_PER_MINUTE;

        replay_kernel_sample(replay, 7, (struct sample_event){.kernel_names = known->stack});
        replay_scan(replay, MS_PER_MINUTE);

        AUTO_JSON json_t *reply =
            replay_ask(replay, (struct question){since_ms, since_ms + 5000, &report_origins});
        const json_t *row = json_array_get(json_object_get(reply, "rows"), 0);
        assert_string_equal(json_get_string(row, "entry"), known->entry);
        assert_int_equal(json_get_bool(row, "interrupt"), known->is_interrupt);
        assert_string_equal(json_get_string(row, "comm"), known->is_interrupt ? "" : "worker");
    }
    replay_stop(replay);
}

static size_t depth_of(const json_t *node)
{
    return node ? 1 + depth_of(json_array_get(json_object_get(node, "children"), 0)) : 0;
}

static void trees_fold_direct_recursion_and_end_at_a_depth(void **state)
{
    AUTO_BUFFER struct buffer deep = {0};
    struct replay *replay = replay_start((struct replay_options){0});

    buffer_printf(&deep, "leaf\nagain\nagain\nagain\nroot\n");
    for (int i = 0; i < 110; i++)
        buffer_printf(&deep, "f%d\n", i);
    replay_kernel_sample(replay, 7, (struct sample_event){.kernel_names = buffer_string(&deep)});
    replay_scan(replay, 1000);

    AUTO_JSON json_t *reply =
        replay_ask(replay, (struct question){0, 5000, &report_callers, "{\"function\": \"root\"}"});
    assert_int_equal(depth_of(json_object_get(reply, "callees")), 3);
    assert_int_equal(depth_of(json_object_get(reply, "callers")), 101);
    replay_stop(replay);
}

GROUP(origins, TEST(the_way_in_is_read_from_the_stack),
      TEST(trees_fold_direct_recursion_and_end_at_a_depth))
