#include "control/health.h"

#include "base/file.h"

/* Enough for a query, and for the files of a new process. */
enum {
    NEEDED_DESCRIPTORS = 16
};

static struct error *check_descriptors(int some_fd)
{
    int fds[NEEDED_DESCRIPTORS];
    size_t count = 0;

    while (count < COUNT_OF(fds) && (fds[count] = file_duplicate(some_fd)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        file_close_at(&fds[i]);
    if (count == COUNT_OF(fds))
        return NULL;
    return error_create(ERROR_UNAVAILABLE,
                        "profd has nearly all of the %zu files open that it may (raise "
                        "LimitNOFILE or ulimit -Hn)",
                        file_descriptor_limit());
}

static struct error *check_waits(const struct passes_health *waits)
{
    if (waits->hangs)
        return error_create(
            ERROR_UNAVAILABLE,
            "a pass has been waiting for some process's memory for over ten seconds");
    return waits->problem[0] ? error_create(ERROR_UNAVAILABLE, "%s", waits->problem) : NULL;
}

void health_check(const struct control *control)
{
    struct recorder *recorder = control->sources.recorder;
    struct recorder_health health =
        recorder ? recorder_health(recorder) : (struct recorder_health){0};

    job_health_report(control->jobs, JOB_DESCRIPTORS, check_descriptors(control->proc_fd));
    job_health_report(control->jobs, JOB_WAITS, check_waits(&health.waits));
    job_health_report(control->jobs, JOB_RECORDING,
                      health.stalled
                          ? error_create(ERROR_UNAVAILABLE, "the recorder hangs (restart profd)")
                          : NULL);
}

struct error *health_summarize(const struct control *control)
{
    AUTO_BUFFER struct buffer failures = {0};

    health_check(control);
    for (enum job_id job = 0; job < JOB_COUNT; job++) {
        if (job_health_read(control->jobs, job).problem[0])
            buffer_printf(&failures, "%s%s", failures.count ? "; " : "", job_infos[job].failure);
    }
    return failures.count ? error_create(ERROR_UNAVAILABLE, "%s (profctl status says why)",
                                         buffer_string(&failures))
                          : NULL;
}
