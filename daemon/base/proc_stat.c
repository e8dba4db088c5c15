#include "base/proc_stat.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum {
    KERNEL_THREAD_FLAG = 0x200000
};

bool proc_stat_read(int proc_fd, const char *path, struct proc_stat *stat)
{
    enum {
        STATE = 3,
        PARENT = 4,
        FLAGS = 9,
        THREADS = 20,
        START = 22,
        INITIAL_SP = 28,
        CPU = 39
    };
    AUTO_BUFFER struct buffer text = {0};
    uint64_t fields[CPU + 1] = {0};

    if (!file_read_at(proc_fd, path, 8 * KIB, &text))
        return false;

    /* The name can hold anything, parentheses included, but nothing after it can. */
    char *name = strchr(buffer_string(&text), '('), *rest = name ? strrchr(name, ')') : NULL;
    if (!rest || rest[1] != ' ')
        return false;
    *stat = (struct proc_stat){.state = rest[2]};
    snprintf(stat->comm, sizeof stat->comm, "%.*s", (int)(rest - name - 1), name + 1);

    size_t field = STATE;
    for (rest += 2; rest && field <= CPU; field++)
        text_to_number(strsep(&rest, " \n"), UINT64_MAX, &fields[field]);
    stat->parent_pid = (uint32_t)fields[PARENT];
    stat->is_kernel_thread = fields[FLAGS] & KERNEL_THREAD_FLAG;
    stat->start_ns = fields[START] * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
    stat->initial_sp = fields[INITIAL_SP];
    stat->threads = (uint32_t)fields[THREADS];
    stat->cpu = (uint32_t)fields[CPU];
    return field > START;
}

/* The line has its id in each pid namespace, from the reader's inwards. */
uint32_t proc_status_inner_id(const char *status)
{
    const char *line = strstr(status, "\nNSpid:\t");

    return line ? (uint32_t)strtoul(memrchr(line + 1, '\t', strcspn(line + 1, "\n")), NULL, 10) : 0;
}
