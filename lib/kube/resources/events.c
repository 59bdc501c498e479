/* Posts Kubernetes Events about runs, their members, and policies. */
#include "kube/resources/events.h"

#include "kube/resources/condition.h"
#include "kube/resources/resource.h"
#include "util/host.h"
#include "util/units.h"

#include <string.h>

#define MAX_NOTE 1024

bool dfg_event_post(struct dfg_api *api, const struct dfg_ref *about, enum dfg_tone tone,
                    const char *reason, const char *format, ...)
{
    struct dfg_name name = dfg_fresh_name(about->name);
    struct dfg_ref ref = { &dfg_events, about->namespace_name, name.text, NULL };
    cJSON *event = cJSON_CreateObject(), *regarding = dfg_resource_new(about->of->kind);
    char note[MAX_NOTE + 1];
    struct dfg_host host = dfg_this_host();
    struct defrag_error err;
    va_list args;

    va_start(args, format);
    dfg_vformat(note, sizeof(note), format, args);
    va_end(args);
    dfg_put_string(regarding, "namespace", about->namespace_name);
    dfg_put_string(regarding, "name", about->name);
    dfg_put_string(regarding, "uid", about->uid);
    dfg_put(event, "regarding", regarding);
    dfg_put_micro_time(event, "eventTime");
    dfg_put_string(event, "reportingController", DFG_MANAGER);
    dfg_put_string(event, "reportingInstance", *host.name ? host.name : DFG_MANAGER);
    dfg_put_string(event, "action", about->of == &dfg_runs ? "Defragment" : "Schedule");
    dfg_put_string(event, "type", tone == DFG_WARNING ? "Warning" : "Normal");
    dfg_put_string(event, "reason", reason);
    dfg_put_string(event, "note", note);
    if (dfg_api_create(NULL, api, &ref, event, &err) == DFG_API_OK)
        return true;
    dfg_emit_error(api->caller, DEFRAG_EVENT_WARNING, &err);
    return false;
}

bool dfg_event_post_member(struct dfg_api *api, const struct dfg_ref *run, const cJSON *row)
{
    const char *name = dfg_get_string(row, "name");
    int64_t before = dfg_get_integer(row, "dbSizeBefore");
    int64_t after = dfg_get_integer(row, "dbSizeAfter");

    if (dfg_has_string(row, "outcome", "Failed"))
        return dfg_event_post(api, run, DFG_WARNING, "DefragFailed", "%s failed: %s", name,
                              dfg_get_string(row, "reason"));
    if (!dfg_has_string(row, "outcome", "Defragmented"))
        return true;
    if (before == DFG_UNKNOWN || after == DFG_UNKNOWN)
        return dfg_event_post(api, run, DFG_NORMAL, "Defragmented",
                              "%s was defragmented, but its size could not be read", name);
    return dfg_event_post(api, run, DFG_NORMAL, "Defragmented", "%s went from %s to %s", name,
                          DFG_SIZE(before), DFG_SIZE(after));
}

bool dfg_event_post_end(struct dfg_api *api, const struct dfg_ref *run, const cJSON *status)
{
    struct dfg_condition condition = dfg_condition_of(status, DFG_RUN_CONDITION);
    bool idle = condition.holds && dfg_get_integer(status, "defragmented") <= 0 &&
                !dfg_get(status, "compactedToRevision") && !dfg_get(status, "alarmDisarmed");

    return dfg_event_post(api, run, condition.holds ? DFG_NORMAL : DFG_WARNING,
                          idle ? "NothingToDo" : condition.reason, "%.*s",
                          (int)strcspn(condition.message, "\n"), condition.message);
}
