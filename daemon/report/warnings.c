#include "report/warnings.h"

#include <inttypes.h>

#include "protocol/units.h"
#include "report/checks.h"
#include "report/runtime_hints.h"
#include "report/suggestions.h"

static void vwarn(json_t *warnings, const char *code, const char *format, va_list arguments)
{
    AUTO_BUFFER struct buffer message = {0};

    buffer_vprintf(&message, format, arguments);
    json_array_append_new(warnings, json_pack("{s:s, s:o}", "code", code, "message",
                                              json_text(buffer_string(&message))));
}

__attribute__((format(printf, 3, 4))) static void warn(json_t *warnings, const char *code,
                                                       const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vwarn(warnings, code, format, arguments);
    va_end(arguments);
}

void warnings_add(json_t *reply, const char *code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vwarn(json_object_get(reply, "warnings"), code, format, arguments);
    va_end(arguments);
}

void warnings_add_unseen(json_t *reply, const struct answer *answer, const char *function)
{
    AUTO_BUFFER struct buffer near = {0};

    if (answer->profile.total.samples)
        warnings_add(
            reply, "no_such_function", "no sample has a function named %.200s: %s", function,
            suggest_functions(answer, function, &near) ? buffer_string(&near)
                                                       : "profctl top --sort total lists them");
}

static void warn_of_no_samples(json_t *warnings, const struct answer *answer)
{
    const char *why = "nothing that profd samples was running; profctl status shows its scope";
    const char *through = answer->selector->through;
    AUTO_BUFFER struct buffer near = {0};

    if (!kind_is_time(answer->kind) && !answer->selected.samples)
        why = "an event is sampled only on request, by profctl burst --event or record --event, "
              "and within the scope that profctl status shows";
    else if (!answer->coverage.recorded_ms && answer->damaged_buckets)
        why = "the history of that time is damaged";
    else if (!answer->coverage.recorded_ms && answer->lacks_kind)
        why = answer->kind == PROFILE_CPU
                  ? "profd was not sampling CPUs, only waits; profctl status says why"
                  : "profd was not sampling waits; set its wait-frequency";
    else if (!answer->coverage.recorded_ms && answer->selector->fleet)
        why = "no host that matches has shipped that time; the last 20 seconds are on their way";
    else if (!answer->coverage.recorded_ms)
        why = "profd has no record of that time; profctl status shows what the history covers";
    else if (answer->selected.samples)
        why = "--through and --mode let none of the selected time through; try without them";
    else if (selector_is_narrow(answer->selector) || !answer->rights.full)
        why = "nothing that matches was sampled; profctl ps, over the same window, shows what was, "
              "and profctl status the scope";
    if (through && answer->selected.samples)
        suggest_functions(answer, through, &near);
    warn(warnings, "no_samples", "no samples in that window: %s%s%s", why, near.count ? "; " : "",
         buffer_string(&near));
}

const char *warnings_way_to_detail(const struct answer *answer)
{
    return answer->selector->whole ? "" : "; --whole reads what is left of the fine buckets";
}

static void warn_of_rollups(json_t *warnings, const struct answer *answer,
                            const struct summary *summary)
{
    struct span asked = answer->selector->window, used = answer->coverage.window;
    int64_t asked_ms = asked.until_ms - asked.since_ms,
            extra_ms = used.until_ms - used.since_ms - asked_ms;
    uint64_t folded = summary->samples_by_cut[CUT_FOLDED];
    AUTO_FREE char *lineless =
        summary->blurred.samples
            ? memory_format(", and no line for %.2g%%", 100 * (double)summary->blurred.samples /
                                                            (double)answer->profile.total.samples)
            : NULL;

    if (folded && answer->selector->fleet)
        warn(warnings, "folded_stacks",
             "%.2g%% of the samples are of light stacks, and keep only their leaf, under [folded]: "
             "functions' self times are exact, and callers' totals too low; narrow the question, "
             "or add --whole",
             100 * (double)folded / (double)answer->profile.total.samples);
    else if (folded)
        warn(warnings, "folded_stacks",
             "roll-ups keep only the leaf of %.2g%% of the samples, under [folded]%s: functions' "
             "self "
             "times are exact, and callers' totals too low%s",
             100 * (double)folded / (double)answer->profile.total.samples, lineless ?: "",
             warnings_way_to_detail(answer));
    if (answer->blurred_ns)
        warn(warnings, "folded_waits",
             "roll-ups keep no thread id or target for %.2g%% of the time: sums by process, cause "
             "and system call are exact",
             100 * (double)answer->blurred_ns / (double)answer->selected.weight);
    if (extra_ms > asked_ms / 2 && extra_ms > 5 * MS_PER_MINUTE)
        warn(warnings, "coarse_window",
             "only roll-ups of up to %s are left of that time, so the window is wider than was "
             "asked for: profctl pin keeps an incident at full detail",
             units_format_duration(answer->longest_bucket_ms).text);
}

static void warn_of_failed_checks(json_t *warnings, const struct answer *answer,
                                  const struct summary *summary)
{
    const struct check *check;

    for (size_t i = 0; (check = check_at(i)); i++) {
        struct finding finding = {0};

        if (!check->warning || (check->only_cpu_time && answer->kind != PROFILE_CPU))
            continue;
        check->run(answer, summary, &finding);
        if (finding.verdict == VERDICT_WARN)
            warn(warnings, check->warning, "%s", buffer_string(&finding.message));
        buffer_deinit(&finding.message);
    }
}

static void warn_of_handicaps(json_t *warnings, const struct answer *answer)
{
    if (answer->counters[COUNTER_USER_ONLY_NS] && answer->kind != PROFILE_WALL)
        warn(warnings, "user_time_only",
             "profd was not allowed to sample the kernel, so time in system calls and page faults "
             "is missing: profctl status has the remedy");
    if (answer->counters[COUNTER_BY_THREAD_NS])
        warn(warnings, "sampled_by_thread",
             "profd could follow only its own user's threads, and misses those that end within "
             "one sampling period: run it as root, or use profctl record");
}

json_t *warnings_for(const struct answer *answer, const struct summary *summary)
{
    json_t *warnings = json_array();
    AUTO_BUFFER struct buffer hint = {0};
    uint64_t samples = answer->profile.total.samples;

    if (!answer->rights.full) {
        warn(warnings, "own_processes_only",
             "no permission to see other users' processes, so this covers only your own: use sudo, "
             "or join the group profd");
    }
    if (samples == 0)
        warn_of_no_samples(warnings, answer);
    warn_of_failed_checks(warnings, answer, summary);
    warn_of_handicaps(warnings, answer);
    warn_of_rollups(warnings, answer, summary);
    if (runtime_hint_for(answer, &hint))
        warn(warnings, "runtime_flag", "%s", buffer_string(&hint));
    if (answer->hosts.partial)
        warn(warnings, "partial_hosts",
             "%" PRIu32 " of %" PRIu32 " hosts, such as %s, have shipped only part of that window, "
             "and count as idle in the rest: profctl status there shows its lag",
             answer->hosts.partial, answer->hosts.count, answer->hosts.least_recorded);
    if (answer->damaged_buckets || coverage_has_gap(&answer->coverage, GAP_DAMAGED))
        warn(warnings, "damaged_history",
             "part of that window's history is damaged, and its samples are missing: check the "
             "disk");
    if (summary->from_proc)
        warn(warnings, "waits_from_proc",
             "waits were read from /proc, which does not show everything: profctl status lists "
             "what is unavailable");
    if (answer->lacks_present)
        warn(warnings, "recorder_busy",
             "the last few seconds are missing, because profd is behind: ask again");
    if (answer->files.pending_files) {
        warn(warnings, "symbols_pending",
             "names and lines are still being looked up for %" PRIu32 " of the files: ask again",
             answer->files.pending_files);
    }
    if (summary->nameless_kernel_samples * 100 > samples) {
        warn(warnings, "kernel_names_hidden",
             "kernel time is shown as [kernel], because /proc/kallsyms gave profd no names: "
             "profctl status has the remedy");
    }
    return warnings;
}
