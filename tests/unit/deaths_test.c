/* Which ends of processes are incidents, and which only pass another's on. */
#include <signal.h>

#include "report/incidents/finding.h"
#include "unit.h"

enum {
    MAX_PIDS = 100,
    SHORT_MS = 2000,
    LONG_MS = 3600 * 1000,
    KILLED = SHELL_SIGNAL_BASE + SIGKILL,
    ABORTED = SHELL_SIGNAL_BASE + SIGABRT,
};

struct process_row {
    uint32_t pid, parent_pid;
    const char *comm;
    struct process_event event;
};

static struct process_event ending(enum process_event_kind kind, int64_t code, int64_t time_ms,
                                   int64_t age_ms)
{
    return (struct process_event){kind, time_ms, .age_ms = age_ms, .code = code};
}

static uint32_t add_task(struct dictionary *dictionary, uint32_t pid, uint32_t parent)
{
    return dictionary_add_task(dictionary, (struct task){{.pid = pid}, parent});
}

/* The rows are in the order of a history. `wanted` has "comm*times " for each incident. */
static void assert_incidents(const struct process_row *rows, size_t count, const char *wanted)
{
    struct evidence evidence = {.request = &(struct report_request){0},
                                .processes = TABLE_BY_KEY(struct known_process),
                                .process_of[PROFILE_EVENTS] = (uint32_t[MAX_PIDS]){0}};
    struct dictionary *dictionary = &evidence.events.answer.dictionary;
    CLEANUP(findings_deinit) finding_list findings = {0};
    AUTO_BUFFER struct buffer found = {0};

    dictionary_init(dictionary);
    table_append(&evidence.processes, &(struct known_process){0});
    for (const struct process_row *one = rows; one < rows + count; one++) {
        uint32_t parent = one->parent_pid ? add_task(dictionary, one->parent_pid, 0) : 0;
        struct labels labels = {.of[LABEL_TASK] = add_task(dictionary, one->pid, parent),
                                .of[LABEL_COMM] = dictionary_add_string(dictionary, one->comm)};

        array_push(&evidence.events.list,
                   (struct listed_event){one->event, dictionary_add_labels(dictionary, &labels),
                                         one->pid});
    }
    findings_add_deaths(&evidence, &findings);
    array_each (finding, &findings) {
        if (!finding->is_minor)
            buffer_printf(&found, "%s*%u ",
                          event_history_label(&evidence.events, finding->death, LABEL_COMM),
                          finding->times);
    }
    assert_string_equal(buffer_string(&found), wanted);
    array_deinit(&evidence.events.list);
    table_clear(&evidence.processes);
    dictionary_deinit(dictionary);
}

static void an_end_that_is_passed_on_is_one_incident(void **state)
{
    const struct {
        const char *wanted;
        struct process_row rows[2];
    } cases[] = {
        {"app*1 ", /* within one millisecond, the lower pid comes first */
         {{1, 0, "sh", ending(PROCESS_EXIT, 3, 1000, LONG_MS)},
          {2, 1, "app", ending(PROCESS_EXIT, 3, 1000, LONG_MS)}}},
        {"app*1 ",
         {{2, 0, "app", ending(PROCESS_OOM_KILL, SIGKILL, 1000, LONG_MS)},
          {1, 0, "docker", ending(PROCESS_EXIT, KILLED, 4000, LONG_MS)}}},
        {"job*1 ",
         {{2, 1, "job", ending(PROCESS_SIGNAL, SIGABRT, 1000, SHORT_MS)},
          {1, 0, "sh", ending(PROCESS_EXIT, ABORTED, 1001, LONG_MS)}}},
        {"app*1 ",
         {{2, 1, "job", ending(PROCESS_EXIT, 1, 1000, SHORT_MS)},
          {1, 0, "app", ending(PROCESS_EXIT, 1, 1001, LONG_MS)}}},
        {"job*1 app*1 ",
         {{2, 0, "job", ending(PROCESS_SIGNAL, SIGABRT, 1000, SHORT_MS)},
          {1, 0, "app", ending(PROCESS_EXIT, ABORTED, 2000, LONG_MS)}}},
        {"api*1 app*1 ",
         {{2, 0, "api", ending(PROCESS_EXIT, 1, 1000, LONG_MS)},
          {1, 0, "app", ending(PROCESS_EXIT, 1, 1001, LONG_MS)}}},
        {"app*1 sh*1 ",
         {{2, 1, "app", ending(PROCESS_EXIT, 1, 1000, LONG_MS)},
          {1, 0, "sh", ending(PROCESS_EXIT, 1, 60000, LONG_MS)}}},
    };

    each_case (known, cases)
        assert_incidents(known->rows, COUNT_OF(known->rows), known->wanted);
}

static void a_loop_is_a_workers_though_its_master_is_restarted(void **state)
{
    AUTO_ARRAY ARRAY(struct process_row) rows = {0};

    for (uint32_t master = 1; master < 14; master += 2) {
        int64_t ended_ms = (int64_t)master * SHORT_MS;

        array_push(&rows, (struct process_row){master + 1, master, "app",
                                               ending(PROCESS_EXIT, 3, ended_ms, SHORT_MS)});
        array_push(&rows, (struct process_row){master, 0, "app",
                                               ending(PROCESS_EXIT, 3, ended_ms + 5, SHORT_MS)});
        array_push(&rows, (struct process_row){master + 2,
                                               0,
                                               "app",
                                               {PROCESS_RESTART, ended_ms + 105,
                                                .previous_pid = master, .down_ms = 100}});
    }
    assert_incidents(rows.at, rows.count, "app*7 ");
}

GROUP(deaths, TEST(an_end_that_is_passed_on_is_one_incident),
      TEST(a_loop_is_a_workers_though_its_master_is_restarted))
