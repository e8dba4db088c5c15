#include "control/reload.h"

#include "base/log.h"
#include "config/settings.h"
#include "control/recording.h"

static void list_changes(const struct config *old, const struct config *new,
                         enum setting_effect effect, struct buffer *names)
{
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (setting->effect == effect && setting_differs(setting, old, new))
            buffer_printf(names, "%s%s", names->count ? ", " : "", setting->name);
    }
}

static void swap_all(struct config *one, struct config *other, enum setting_effect effect)
{
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (setting->effect == effect)
            setting_swap(setting, one, other);
    }
}

/* Stopping would lose the buckets that wait in memory, or leave a thread behind. */
static struct error *check_fit_to_stop(struct control *control)
{
    struct recorder *recorder = control->sources.recorder;

    TRY(error_prefix(vitals_check(control), "recording cannot start afresh now"));
    if (recorder && recorder_health(recorder).waits.hangs)
        return error_create(ERROR_UNAVAILABLE, "recording cannot start afresh while a pass hangs");
    return NULL;
}

static struct error *restart_with(struct control *control, struct config *config,
                                  struct config *other)
{
    struct error *loss = recording_stop(control);

    if (loss)
        log_warning("%s", loss->message);
    error_destroy(loss);
    swap_all(config, other, EFFECT_NEW_RUN);
    return recording_start(control);
}

static struct error *try_reload(struct control *control, struct config *config, char **argv,
                                struct error **fatal)
{
    CLEANUP(config_deinit) struct config other;
    AUTO_BUFFER struct buffer changed = {0};
    AUTO_BUFFER struct buffer fixed = {0};
    enum config_action action;

    TRY(config_load(&other, 1, argv, &action));
    list_changes(config, &other, EFFECT_NEW_RUN, &changed);
    if (changed.count) {
        TRY(recording_check_scope(&other, control->proc_fd));
        TRY(check_fit_to_stop(control));
    }
    TRY(tokens_check_file(other.token_file));

    struct error *refusal = changed.count ? restart_with(control, config, &other) : NULL;
    if (refusal) {
        *fatal = restart_with(control, config, &other);
        return refusal;
    }
    TRY(tokens_load(control->tokens, other.token_file));
    list_changes(config, &other, EFFECT_AT_ONCE, &changed);
    swap_all(config, &other, EFFECT_AT_ONCE);

    list_changes(config, &other, EFFECT_AT_START, &fixed);
    if (fixed.count)
        log_warning("restart profd to change %s", buffer_string(&fixed));
    log_info("reloaded the settings; changed: %s",
             changed.count ? buffer_string(&changed) : "none");
    return NULL;
}

struct error *reload_settings(struct control *control, struct config *config, char **argv)
{
    struct error *fatal = NULL, *refusal = try_reload(control, config, argv, &fatal);

    if (refusal)
        log_error("keeping the old settings: %s", refusal->message);
    error_destroy(refusal);
    return fatal;
}
