#include "report/envelope.h"

#include "report/report.h"
#include "report/shares.h"
#include "report/warnings.h"

/* Of nothing, nothing is missing. */
static json_t *share_or_all(uint64_t part, uint64_t whole)
{
    return json_real(whole ? share_of_count(part, whole) : 1);
}

static json_t *write_gaps(const struct coverage *coverage)
{
    json_t *gaps = json_array();

    array_each (gap, &coverage->gaps) {
        json_array_append_new(gaps, json_pack("{s:f, s:f, s:s}", "since",
                                              (double)gap->span.since_ms / MS_PER_S, "until",
                                              (double)gap->span.until_ms / MS_PER_S, "cause",
                                              gap_cause_name(gap->cause)));
    }
    return gaps;
}

static json_t *write_quality(const struct answer *answer, const struct summary *summary)
{
    struct amount total = answer->profile.total;
    json_t *quality = json_object(), *cut_samples = json_object();

    for (enum cut cut = CUT_NONE + 1; cut < CUT_COUNT; cut++) {
        if (summary->samples_by_cut[cut])
            json_set_count(cut_samples, cuts[cut].name, summary->samples_by_cut[cut]);
    }
    json_set_count(quality, "lost", summary->lost);
    json_object_set_new(quality, "complete",
                        share_or_all(summary->samples_by_cut[CUT_NONE], total.samples));
    json_object_set_new(quality, "cut", cut_samples);
    json_object_set_new(
        quality, "folded",
        json_real(share_of_count(summary->samples_by_cut[CUT_FOLDED], total.samples)));
    json_set_seconds(quality, "bucket_seconds", (uint64_t)(answer->longest_bucket_ms * NS_PER_MS));
    json_object_set_new(quality, "shown", share_or_all(total.weight, answer->selected.weight));
    report_set_weight(quality, answer, "user_", total.weight - summary->in_kernel.weight);
    report_set_weight(quality, answer, "kernel_", summary->in_kernel.weight);
    json_set_seconds(quality, "recorded_seconds", (uint64_t)answer->recorded_ns);
    json_object_set_new(quality, "gaps", write_gaps(&answer->coverage));
    return quality;
}

static json_t *write_subject(const struct answer *answer, const struct summary *summary)
{
    const uint32_t *label = dictionary_labels(&answer->dictionary, summary->heaviest_labels)->of;
    json_t *subject = json_object();

    json_set_count(subject, "processes", summary->processes);
    if (answer->selector->fleet)
        json_set_count(subject, "hosts", answer->hosts.count);
    if (summary->processes == 1) {
        json_set_count(subject, "pid",
                       dictionary_task(&answer->dictionary, label[LABEL_TASK])->key.pid);
        json_object_set_new(subject, "comm", report_string(answer, label[LABEL_COMM]));
    }
    return subject;
}

json_t *envelope_create(const struct answer *answer)
{
    struct summary summary = summary_of(answer);
    struct span window = answer->coverage.window;
    json_t *reply = json_pack(
        "{s:{s:I, s:I}, s:s}", "window", "since", (json_int_t)(window.since_ms / MS_PER_S), "until",
        (json_int_t)((window.until_ms + MS_PER_S - 1) / MS_PER_S), "kind", kind_name(answer->kind));

    json_set_count(reply, "samples", answer->profile.total.samples);
    report_set_weight(reply, answer, "", answer->profile.total.weight);
    json_object_set_new(reply, "subject", write_subject(answer, &summary));
    json_object_set_new(reply, "quality", write_quality(answer, &summary));
    json_object_set_new(reply, "warnings", warnings_for(answer, &summary));
    return reply;
}
