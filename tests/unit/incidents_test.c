/* Which changes in CPU time are incidents, and what `diff` makes of a program that has none to
 * spare. */
#include <math.h>

#include "report/incidents/finding.h"
#include "scenario.h"

/* Asks about all of it. */
static json_t *find_incidents(struct scenario scenario)
{
    scenario.until_ms = scenario.until_ms ?: MINUTES(10);
    scenario_record(&scenario);

    AUTO_JSON json_t *reply = scenario_ask("why", 0, scenario.until_ms, NULL);
    return json_incref(json_object_get(reply, "incidents"));
}

static void assert_only(const json_t *incidents, const char *function, int64_t since_ms,
                        int64_t until_ms)
{
    const json_t *first = json_array_get(incidents, 0);
    AUTO_FREE char *text = json_dumps(incidents, 0);

    assert_that(json_array_size(incidents) == 1 &&
                    strcmp(json_get_string(first, "verdict"), "cpu") == 0 &&
                    strcmp(json_get_string(first, "function"), function) == 0 &&
                    fabs(json_get_number(first, "since") - scenario_seconds(since_ms)) <= 5 &&
                    fabs(json_get_number(first, "until") - scenario_seconds(until_ms)) <= 5,
                "not one incident in %s: %s", function, text);
}

static void assert_none(const json_t *incidents)
{
    AUTO_FREE char *text = json_dumps(incidents, 0);

    assert_that(json_is_array(incidents) && !json_array_size(incidents), "a false alarm: %s", text);
}

static void a_short_incident_in_a_long_window_has_its_own_time(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents((struct scenario){
        1, .until_ms = MINUTES(45),
        .work = {{"server", 0.3}, {"server", 0.9, "scan\nmain", SECONDS(1510), SECONDS(1530)}}});

    assert_only(incidents, "scan", SECONDS(1510), SECONDS(1530));
}

static void a_busy_service_that_changes_its_work_is_an_incident(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents(
        (struct scenario){2, .work = {{"server", 1, NULL, 0, MINUTES(5)},
                                      {"server", 1, "scan\nmain", MINUTES(5), MINUTES(6)},
                                      {"server", 1, NULL, MINUTES(6)}}});

    assert_only(incidents, "scan", MINUTES(5), MINUTES(6));
}

static void a_callers_shallow_stacks_do_not_make_it_the_innermost(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents((struct scenario){
        6,
        .work = {
            {"server", 0.1},
            {"server", 0.4, "a\nb\nc\nd\ne\nf\ng\nh\nmatch\nserve\nmain", MINUTES(5), MINUTES(6)},
            {"server", 0.4, "i\nj\nk\nl\nm\nn\no\np\nmatch\nserve\nmain", MINUTES(5), MINUTES(6)},
            {"server", 0.2, "serve\nmain", MINUTES(5), MINUTES(6)}}});

    assert_only(incidents, "match", MINUTES(5), MINUTES(6));
}

static void a_start_is_no_incident(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents((struct scenario){
        3, .work = {{"server", 0.3}, {"backup", 1, "compress\nmain", MINUTES(4), MINUTES(5)}}});

    assert_none(incidents);
}

static void a_return_to_the_usual_work_is_no_incident(void **state)
{
    AUTO_JSON json_t *incidents =
        find_incidents((struct scenario){4, .work = {{"server", 0.5, "parse\nmain", 0, MINUTES(1)},
                                                     {"server", 0.5, "parse\nmain", MINUTES(7)}}});

    assert_none(incidents);
}

/* Each of three services queues for too little to be an incident by itself, during a backup. */
static json_t *find_incidents_beside(struct work other)
{
    const int64_t since_ms = MINUTES(5), until_ms = MINUTES(6);

    return find_incidents(
        (struct scenario){7, .waits = true,
                          .work = {{"api", 0.01, .queued = 0.01},
                                   {"store", 0.01, .queued = 0.01},
                                   {"mailer", 0.01, .queued = 0.01},
                                   {"api", 0, NULL, since_ms, until_ms, .queued = 0.1},
                                   {"store", 0, NULL, since_ms, until_ms, .queued = 0.1},
                                   {"mailer", 0, NULL, since_ms, until_ms, .queued = 0.1},
                                   {"backup", 0.1, NULL, since_ms, until_ms, .queued = 0.9},
                                   other}});
}

static void light_services_count_together_on_a_saturated_host(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents_beside((struct work){0});

    assert_int_equal(json_array_size(incidents), 1);
    assert_string_equal(json_get_string(json_array_get(incidents, 0), "verdict"), "neighbour");
}

static void a_queue_that_is_short_for_the_work_is_no_saturation(void **state)
{
    AUTO_JSON json_t *incidents =
        find_incidents_beside((struct work){"batch", 0.99, .queued = 0.01});

    assert_none(incidents);
}

static void nor_is_a_queue_that_was_long_before(void **state)
{
    AUTO_JSON json_t *incidents = find_incidents_beside((struct work){"batch", 0.1, .queued = 0.9});

    assert_none(incidents);
}

static void a_displaced_function_is_not_the_change(void **state)
{
    const int64_t half_ms = MINUTES(2);

    scenario_record(&(struct scenario){5, .until_ms = 2 * half_ms,
                                       .work = {{"batch", 0.5, "parse\nmain", 0, half_ms},
                                                {"batch", 0.5, "checksum\nmain", 0, half_ms},
                                                {"batch", 0.75, "parse\nmain", half_ms},
                                                {"batch", 0.25, "checksum\nmain", half_ms}}});

    AUTO_JSON json_t *reply = scenario_ask("diff", half_ms, 2 * half_ms, "\"comm\": \"batch\"");
    const json_t *rise = json_array_get(json_object_get(reply, "rows"), 0),
                 *fall = json_array_get(json_object_get(reply, "rows"), 1);
    assert_string_equal(json_get_string(rise, "function"), "parse");
    assert_string_equal(json_get_string(fall, "function"), "checksum");
    assert_true(json_get_bool(reply, "displaced") && json_get_bool(rise, "significant"));
    assert_true(json_get_bool(fall, "displaced") && !json_get_bool(fall, "significant"));
}

/* They are of the processes 1 and 2, each in a service of that number. */
static bool is_explained_by(struct finding effect, struct finding cause)
{
    struct evidence evidence = {.grain_ms = SECONDS(5),
                                .processes = TABLE_BY_KEY(struct known_process)};
    AUTO_ARRAY finding_list findings = {0};

    for (uint32_t id = 0; id < 3; id++)
        table_append(&evidence.processes, &(struct known_process){.service = id, .kin = id});
    effect.process = effect.subject.service = 1;
    cause.process = cause.subject.service = 2;
    array_push(&findings, effect);
    array_push(&findings, cause);
    findings_link(&evidence, &findings);
    table_clear(&evidence.processes);
    return findings.at[0].explained_by == &findings.at[1];
}

static void a_stall_fits_a_slowdown_by_its_time_but_never_a_death(void **state)
{
    struct finding stall = {.verdict = VERDICT_STALL,
                            .subject.kind = PROFILE_WALL,
                            .span = {0, SECONDS(5)},
                            .times = 1};
    struct finding other = stall;

    other.verdict = VERDICT_GC;
    assert_true(is_explained_by(stall, other));
    other.verdict = VERDICT_OOM_KILL;
    other.death = &(struct listed_event){0};
    assert_false(is_explained_by(stall, other));
}

static void a_kill_explains_the_waits_that_follow_it_and_not_one_that_it_ends(void **state)
{
    struct finding wait = {.verdict = VERDICT_LOCK,
                           .subject.kind = PROFILE_WALL,
                           .span = {SECONDS(45), SECONDS(50)},
                           .blocker.process = 2};
    const struct finding kill = {.verdict = VERDICT_CRASH,
                                 .subject.kind = PROFILE_MEMORY,
                                 .span = {SECONDS(46), SECONDS(47)},
                                 .death = &(struct listed_event){.pid = 2},
                                 .times = 1};

    assert_true(is_explained_by(wait, kill));
    wait.span.since_ms = 0;
    assert_false(is_explained_by(wait, kill));
}

GROUP(incidents, TEST(a_kill_explains_the_waits_that_follow_it_and_not_one_that_it_ends),
      TEST(a_stall_fits_a_slowdown_by_its_time_but_never_a_death),
      TEST(a_short_incident_in_a_long_window_has_its_own_time),
      TEST(a_busy_service_that_changes_its_work_is_an_incident), TEST(a_start_is_no_incident),
      TEST(a_callers_shallow_stacks_do_not_make_it_the_innermost),
      TEST(light_services_count_together_on_a_saturated_host),
      TEST(a_queue_that_is_short_for_the_work_is_no_saturation),
      TEST(nor_is_a_queue_that_was_long_before), TEST(a_return_to_the_usual_work_is_no_incident),
      TEST(a_displaced_function_is_not_the_change))
