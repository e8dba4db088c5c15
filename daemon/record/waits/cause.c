#include "record/waits/cause.h"

#include <linux/futex.h>

#include "base/text.h"
#include "runtime/runtime.h"

/* Lists have spaces between their words. In a list of functions, a word stands for every function
 * whose name starts so, leading underscores aside, unless it ends in "$". */

static const char memory_functions[] =
    "migration_entry_wait pmd_migration_entry_wait migrate_pages migrate_misplaced do_numa_page "
    "do_huge_pmd_numa_page try_to_free_ shrink_node shrink_lruvec shrink_inactive_list "
    "reclaim_throttle "
    "throttle_direct_reclaim alloc_pages_slowpath try_to_compact_pages compact_zone do_swap_page "
    "shmem_swapin mem_cgroup_handle_over_high mem_cgroup_oom out_of_memory handle_userfault";

static const char lock_functions[] =
    "mutex_lock rt_mutex ww_mutex rwsem_down down_read down_write down_interruptible down_killable "
    "down_timeout percpu_rwsem_wait percpu_down locks_lock_ flock_lock_ posix_lock_ "
    "do_lock_file_wait "
    "fcntl_setlk do_semtimedop futex_lock_pi";

static const char remote_file_functions[] = "rpc_ nfs_ nfs4_ cifs_ smb2_ ceph_ p9_";

static const char disk_functions[] =
    "blk_ blkdev_ submit_bio bio_ rq_qos_wait jbd2_ ext4_ xfs_ xlog_ btrfs_ f2fs_ iomap_ filemap_ "
    "file_write_and_wait folio_wait_writeback wait_on_page_writeback wait_on_buffer lock_buffer "
    "generic_file_ do_blockdev_direct_IO vfs_fsync balance_dirty_pages wb_wait_for_completion "
    "sync_inodes_sb page_cache_ read_pages md_ dm_";

static const char pipe_functions[] =
    "pipe_read pipe_write pipe_wait anon_pipe_ fifo_open wait_for_partner";
static const char socket_functions[] =
    "sk_wait_data sk_stream_wait unix_stream_ unix_dgram_ tcp_recvmsg "
    "inet_stream_connect skb_wait_for_more_packets sock_alloc_send";

static const char disk_syscalls[] = "fsync fdatasync sync syncfs sync_file_range msync";
static const char idle_syscalls[] =
    "epoll_wait epoll_pwait epoll_pwait2 poll ppoll select pselect6 io_uring_enter io_getevents "
    "io_pgetevents pause rt_sigsuspend rt_sigtimedwait accept accept4 mq_timedreceive msgrcv";

struct evidence {
    const struct thread_event *thread;
    const struct dictionary *dictionary;
    uint32_t stack;
};

static const char *name_at(const struct evidence *evidence, uint32_t stack)
{
    return dictionary_string(evidence->dictionary,
                             dictionary_leaf(evidence->dictionary, stack)->name);
}

static bool starts_with_word_of(const char *name, const char *prefixes)
{
    name += strspn(name, "_");
    for (const char *word = prefixes; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        bool whole = word[length - 1] == '$';

        if (*word == *name && strncmp(name, word, length - whole) == 0 &&
            (!whole || !name[length - 1]))
            return true;
        word += length;
    }
    return false;
}

static bool in_kernel(const struct evidence *evidence, const char *functions)
{
    const struct dictionary *dictionary = evidence->dictionary;

    for (uint32_t id = evidence->stack; id && dictionary_leaf_kind(dictionary, id) == CODE_KERNEL;
         id = dictionary_stack(dictionary, id)->caller) {
        if (starts_with_word_of(name_at(evidence, id), functions))
            return true;
    }
    return false;
}

static uint32_t innermost_user_stack(const struct evidence *evidence)
{
    uint32_t id = evidence->stack;

    while (id && dictionary_leaf_kind(evidence->dictionary, id) != CODE_USER)
        id = dictionary_stack(evidence->dictionary, id)->caller;
    return id;
}

static bool is_in_libc(const struct dictionary *dictionary, uint32_t stack)
{
    const char *path = dictionary_string(
        dictionary, dictionary_code(dictionary, dictionary_leaf(dictionary, stack)->code)->path);

    return strstr(path, "/libc.so") || strstr(path, "/libpthread");
}

/* Looks for part of a name in the threading library: libc's frames, or if the program calls the
 * kernel more directly, its own innermost ones. */
static bool in_library(const struct evidence *evidence, const char *const *parts)
{
    enum {
        MIN_FRAMES = 3
    };
    const struct dictionary *dictionary = evidence->dictionary;
    uint32_t id = innermost_user_stack(evidence);

    for (unsigned seen = 0; id && (seen < MIN_FRAMES || is_in_libc(dictionary, id)); seen++) {
        for (const char *const *part = parts; part && *part; part++) {
            if (strstr(name_at(evidence, id), *part))
                return true;
        }
        id = dictionary_stack(dictionary, id)->caller;
    }
    return false;
}

static bool calls(const struct evidence *evidence, const char *syscalls)
{
    return evidence->thread->syscall && text_has_word(syscalls, evidence->thread->syscall);
}

/* Locks, idle pools and joins all sleep on futexes. Names tell them apart, or where a stripped
 * library has none, the way that it calls. */
static enum cause cause_of_futex(const struct evidence *evidence)
{
    enum {
        CONTENDED = 2
    };
    uint64_t operation = evidence->thread->arguments[1];
    uint32_t command = (uint32_t)operation & (uint32_t)FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)evidence->thread->arguments[2];
    uint32_t caller = innermost_user_stack(evidence);
    bool by_libc = is_in_libc(evidence->dictionary, caller) &&
                   strcmp(name_at(evidence, caller), "syscall") != 0;
    bool contended = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
                     (command == FUTEX_WAIT && expected == CONTENDED);

    /* First, because a thread that a condition has woken can be stuck on its mutex. */
    if (contended && by_libc)
        return CAUSE_LOCK;
    runtime_each (runtime) {
        if (in_library(evidence, runtime->idle_functions))
            return CAUSE_IDLE;
        contended |= in_library(evidence, runtime->lock_functions);
    }
    if (in_library(evidence, TEXTS("pthread_cond", "cnd_wait", "cnd_timedwait", "Condvar",
                                   "condition_variable", "thread4park", "Parker")))
        return CAUSE_IDLE;
    if (in_library(evidence, TEXTS("pthread_join", "pthread_clockjoin", "thrd_join")))
        return CAUSE_CHILD;
    if (in_library(evidence,
                   TEXTS("mutex", "Mutex", "rwlock", "RwLock", "lll_lock", "sem_wait",
                         "sem_timedwait", "sem_clockwait", "pthread_barrier", "pthread_once")) ||
        contended)
        return CAUSE_LOCK;
    /* A join waits for the kernel to clear the thread's id. */
    if (command == FUTEX_WAIT_BITSET && !(operation & FUTEX_PRIVATE_FLAG) && expected > CONTENDED)
        return CAUSE_CHILD;
    /* All that is left in libc is a semaphore, whose inner functions have no names. */
    return by_libc && command == FUTEX_WAIT_BITSET && expected == 0 ? CAUSE_LOCK : CAUSE_OTHER;
}

static bool waits_for_disk(const struct evidence *evidence)
{
    const struct thread_event *thread = evidence->thread;

    if (thread->state != 'D' && thread->iowait != IOWAIT_YES)
        return false;
    if (in_kernel(evidence, disk_functions))
        return true;
    /* With nothing but the innermost function to go by, the call has to stand in for the rest. */
    return thread->lacks_kernel_stack &&
           (thread->target_kind == TARGET_FILE || calls(evidence, disk_syscalls));
}

static enum cause cause_by_call(const struct evidence *evidence)
{
    enum target_kind target = evidence->thread->target_kind;

    if (target == TARGET_FUTEX ||
        (calls(evidence, "restart_syscall") && in_kernel(evidence, "futex_")))
        return cause_of_futex(evidence);
    if (calls(evidence, "wait4 waitid") || in_kernel(evidence, "do_wait$ kernel_wait"))
        return CAUSE_CHILD;
    if (calls(evidence, "flock fcntl semop semtimedop"))
        return CAUSE_LOCK;
    if (calls(evidence, "nanosleep clock_nanosleep") ||
        in_kernel(evidence, "do_nanosleep hrtimer_nanosleep"))
        return CAUSE_SLEEP;
    if (target == TARGET_CONNECTION)
        return CAUSE_NETWORK;
    if (calls(evidence, idle_syscalls) ||
        in_kernel(evidence, "ep_poll do_epoll_wait do_poll do_sys_poll do_select "
                            "poll_schedule_timeout inet_csk_accept "
                            "do_sigtimedwait sigsuspend"))
        return CAUSE_IDLE;
    if (target == TARGET_PIPE || in_kernel(evidence, pipe_functions))
        return CAUSE_PIPE;
    if (target == TARGET_SOCKET || in_kernel(evidence, socket_functions))
        return CAUSE_NETWORK;
    /* A terminal, a timer or an event counter with nothing to say. */
    if (target == TARGET_DEVICE && evidence->thread->state == 'S' && calls(evidence, "read readv"))
        return CAUSE_IDLE;
    return CAUSE_OTHER;
}

enum cause cause_of_wait(const struct thread_event *thread, const struct dictionary *dictionary,
                         uint32_t stack)
{
    const struct evidence evidence = {thread, dictionary, stack};

    if (thread->state == 'T' || in_kernel(&evidence, "do_freezer_trap refrigerator"))
        return CAUSE_OTHER;
    if (thread->is_kernel_thread && thread->state != 'D')
        return CAUSE_IDLE;
    if (in_kernel(&evidence, memory_functions))
        return CAUSE_MEMORY;
    if (in_kernel(&evidence, lock_functions))
        return CAUSE_LOCK;
    if (thread->state == 'D' && (calls(&evidence, "vfork clone clone3") ||
                                 in_kernel(&evidence, "wait_for_vfork_done kernel_clone")))
        return CAUSE_CHILD;
    if (in_kernel(&evidence, remote_file_functions))
        return CAUSE_NETWORK;
    if (in_kernel(&evidence, "fuse_ request_wait_answer"))
        return CAUSE_OTHER;
    return waits_for_disk(&evidence) ? CAUSE_DISK : cause_by_call(&evidence);
}
