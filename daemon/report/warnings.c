#include "report/warnings.h"

#include <inttypes.h>

/* With fewer, a share of one half is uncertain by more than ten points either way. */
enum {
    ENOUGH_SAMPLES = 100,
    NOTABLE_PERCENT = 5
};

__attribute__((format(printf, 3, 4))) static void warn(json_t *warnings, const char *code,
                                                       const char *format, ...)
{
    AUTO_BUFFER struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    json_array_append_new(warnings, json_pack("{s:s, s:o}", "code", code, "message",
                                              json_text(buffer_string(&message))));
}

static void warn_of_no_samples(json_t *warnings, const struct answer *answer)
{
    const char *why = "nothing that profd samples was running; profctl status shows its scope";

    if (!answer->coverage.recorded_ms && answer->lacks_kind)
        why = answer->kind == PROFILE_CPU
                  ? "profd was not sampling CPUs, only waits; profctl status says why"
                  : "profd was not sampling waits; set its wait-frequency";
    else if (!answer->coverage.recorded_ms)
        why = "profd has no record of that time; profctl status shows what the history covers";
    else if (answer->selected.samples)
        why = "--through and --mode let none of the selected time through; try without them";
    else if (selector_is_narrow(answer->selector) || !answer->rights.full)
        why = "nothing that matches was running; profctl ps, over the same window, shows what was";
    warn(warnings, "no_samples", "no samples in that window: %s", why);
}

static void warn_of_cuts(json_t *warnings, const struct summary *summary, uint64_t samples)
{
    uint64_t cut_samples =
        samples - summary->samples_by_cut[CUT_NONE] - summary->samples_by_cut[CUT_NOT_SAMPLED];
    enum cut main_cause = CUT_NONE + 1;

    if (cut_samples * 100 <= samples * NOTABLE_PERCENT)
        return;
    for (enum cut cut = main_cause; cut < CUT_COUNT; cut++) {
        if (cut != CUT_NOT_SAMPLED &&
            summary->samples_by_cut[cut] > summary->samples_by_cut[main_cause])
            main_cause = cut;
    }
    warn(warnings, "cut_stacks",
         "%" PRIu64
         "%% of the stacks do not reach their root, so callers' totals are too low; mostly %s: "
         "see them with profctl stacks --through '[cut: %s]'",
         cut_samples * 100 / samples, cuts[main_cause].meaning, cuts[main_cause].name);
}

json_t *warnings_for(const struct answer *answer, const struct summary *summary)
{
    json_t *warnings = json_array();
    uint64_t samples = answer->profile.total.samples;
    uint64_t lost = summary->lost;

    if (!answer->rights.full) {
        warn(warnings, "own_processes_only",
             "no permission to see other users' processes, so this covers only your own: use sudo, "
             "or join the group profd");
    }
    if (samples == 0) {
        warn_of_no_samples(warnings, answer);
    } else if (samples < ENOUGH_SAMPLES && answer->kind == PROFILE_CPU) {
        warn(warnings, "few_samples",
             "only %" PRIu64 " samples, too few to rank by: try an earlier --since", samples);
    }
    if (lost) {
        warn(warnings, "lost_samples",
             "%" PRIu64 " samples were lost in that window, so times are too low: profctl status "
             "gives the causes",
             lost);
    }
    if (answer->damaged_buckets)
        warn(warnings, "damaged_history",
             "%" PRIu32 " buckets of that window are damaged, and show as gaps: check the disk",
             answer->damaged_buckets);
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
    warn_of_cuts(warnings, summary, samples);
    if (summary->nameless_kernel_samples * 100 > samples) {
        warn(warnings, "kernel_names_hidden",
             "kernel time is shown as [kernel], because /proc/kallsyms gave profd no names: "
             "profctl status has the remedy");
    }
    return warnings;
}
