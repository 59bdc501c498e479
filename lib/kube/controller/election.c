/* Taking, renewing and handing back the Lease. */
#include "kube/controller/election.h"

#include "core/schedule.h"
#include "kube/client/names.h"
#include "kube/controller/hash.h"
#include "kube/resources/events.h"
#include "kube/resources/spec.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* As Kubernetes' own controllers have them. */
#define DURATION_SECONDS 15
#define VALID_MS (10 * DFG_SECOND)
#define RENEW_MS (2 * DFG_SECOND)
#define POLL_MS DFG_SECOND
#define REQUEST_TIMEOUT_MS (4 * DFG_SECOND)

void dfg_lease_init(struct dfg_lease *lease, struct dfg_login *login,
                    const struct defrag_options *options, int bell)
{
    char host[128] = "";

    *lease =
        (struct dfg_lease){ .options = *options, .bell = bell, .mutex = PTHREAD_MUTEX_INITIALIZER };
    gethostname(host, sizeof(host) - 1);
    dfg_format(lease->holder, sizeof(lease->holder), "%s", dfg_fresh_name(host).text);
    dfg_format(lease->name, sizeof(lease->name), DFG_MANAGER "%s",
               options->kube.all_namespaces ? "-all" : "");
    if (options->kube.selector)
        dfg_append(lease->name, sizeof(lease->name), "-%08" PRIx32,
                   dfg_hash(options->kube.selector));
    dfg_format(lease->runner, sizeof(lease->runner), "%s/%s/%s", options->kube.namespace_name,
               lease->name, lease->holder);
    dfg_api_init(&lease->api, login, &lease->options.caller, options->connection.dial_timeout);
    lease->api.timeout_ms = REQUEST_TIMEOUT_MS;
}

static struct dfg_ref ref_of(const struct dfg_lease *lease)
{
    return (struct dfg_ref){ &dfg_leases, lease->options.kube.namespace_name, lease->name, NULL };
}

static void settle(struct dfg_lease *lease, enum dfg_standing standing, int64_t since)
{
    bool changed = dfg_lease_standing(lease) != standing;

    pthread_mutex_lock(&lease->mutex);
    lease->standing = standing;
    lease->valid_until = since + VALID_MS;
    pthread_mutex_unlock(&lease->mutex);
    if (changed && standing == DFG_ELECTED && lease->options.controller.watch)
        dfg_emit(&lease->options.caller, DEFRAG_EVENT_STEP, NULL, "elected through the Lease %s/%s",
                 lease->options.kube.namespace_name, lease->name);
    if (changed && standing == DFG_CARETAKER)
        dfg_emit(&lease->options.caller, DEFRAG_EVENT_WARNING, NULL,
                 "the API server's etcd is full, so only clusters under NOSPACE are swept");
    if (changed)
        eventfd_write(lease->bell, 1);
}

/* Clocks differ, so a Lease lapses when we ourselves have seen it unchanged for its duration. */
static bool is_taken(struct dfg_lease *lease, const cJSON *stored, int64_t now)
{
    const char *holder = dfg_get_string(stored, "spec.holderIdentity");
    int64_t seconds = dfg_get_integer(stored, "spec.leaseDurationSeconds");

    if (!*holder || strcmp(holder, lease->holder) == 0)
        return false;
    if (!dfg_has_string(stored, "metadata.resourceVersion", lease->seen_version)) {
        if (lease->seen_at)
            settle(lease, DFG_STANDBY, now);
        dfg_format(lease->seen_version, sizeof(lease->seen_version), "%s",
                   dfg_get_string(stored, "metadata.resourceVersion"));
        lease->seen_at = now;
    }
    if (strcmp(holder, lease->seen_holder) != 0)
        dfg_emit(&lease->options.caller, DEFRAG_EVENT_STEP, NULL,
                 "waiting: %s holds the Lease %s/%s", holder, lease->options.kube.namespace_name,
                 lease->name);
    dfg_format(lease->seen_holder, sizeof(lease->seen_holder), "%s", holder);
    return (now - lease->seen_at) / DFG_SECOND < (seconds > 0 ? seconds : DURATION_SECONDS);
}

static enum dfg_answer claim(struct dfg_lease *lease, const cJSON *stored, struct defrag_error *err)
{
    struct dfg_ref ref = ref_of(lease);
    cJSON *body = cJSON_CreateObject();
    int64_t transitions = dfg_get_integer(stored, "spec.leaseTransitions");

    dfg_put_string(body, "spec.holderIdentity", lease->holder);
    dfg_put_integer(body, "spec.leaseDurationSeconds", DURATION_SECONDS);
    dfg_put_micro_time(body, "spec.renewTime");
    if (!dfg_has_string(stored, "spec.holderIdentity", lease->holder)) {
        dfg_put_micro_time(body, "spec.acquireTime");
        dfg_put_integer(body, "spec.leaseTransitions",
                        transitions < INT32_MAX ? transitions + 1 : 0);
    }
    if (!stored)
        return dfg_api_create(NULL, &lease->api, &ref, body, err);
    return dfg_api_patch(NULL, &lease->api, &ref,
                         dfg_get_string(stored, "metadata.resourceVersion"), body, err);
}

static void complain(struct dfg_lease *lease, enum dfg_answer answer,
                     const struct defrag_error *err)
{
    bool final =
        !lease->options.controller.watch || answer == DFG_API_REFUSED || answer == DFG_API_ABSENT;

    pthread_mutex_lock(&lease->mutex);
    final = final && lease->standing == DFG_UNDECIDED;
    if (final)
        lease->failure = *err;
    pthread_mutex_unlock(&lease->mutex);
    if (final)
        eventfd_write(lease->bell, 1);
    else if (!lease->warned)
        dfg_emit_error(&lease->options.caller, DEFRAG_EVENT_WARNING, err);
    lease->warned = true;
}

/* Returns how long to pause before the next round. */
static int64_t take_turn(struct dfg_lease *lease)
{
    struct dfg_ref ref = ref_of(lease);
    int64_t began = dfg_clock_ms();
    struct defrag_error err;
    cJSON *stored = NULL;
    enum dfg_answer answer = dfg_api_get(&stored, &lease->api, &ref, &err);
    bool ours = dfg_has_string(stored, "spec.holderIdentity", lease->holder);
    bool taken = answer == DFG_API_OK && is_taken(lease, stored, dfg_clock_ms());

    if (!taken && (answer == DFG_API_OK || answer == DFG_API_ABSENT))
        answer = claim(lease, stored, &err);
    cJSON_Delete(stored);
    if (answer == DFG_API_OK)
        lease->warned = false;
    if (!taken && (answer == DFG_API_OK || (answer == DFG_API_FULL && ours))) {
        lease->seen_at = began;
        *lease->seen_holder = '\0';
        settle(lease, answer == DFG_API_OK ? DFG_ELECTED : DFG_CARETAKER, began);
        return RENEW_MS;
    }
    if (answer != DFG_API_OK && answer != DFG_API_CONFLICT)
        complain(lease, answer, &err);
    return POLL_MS;
}

static void *campaign(void *context)
{
    struct dfg_lease *lease = context;

    while (dfg_pause(take_turn(lease), &lease->stop, DFG_CANCEL_GRACEFUL))
        continue;
    return NULL;
}

void dfg_lease_stand(struct dfg_lease *lease)
{
    if (lease->standing_for_election)
        return;
    lease->standing_for_election = pthread_create(&lease->thread, NULL, campaign, lease) == 0;
    if (!lease->standing_for_election)
        dfg_fail_memory(&lease->failure);
}

/* So that the next one need not wait for it to lapse. */
static void hand_back(struct dfg_lease *lease)
{
    struct dfg_ref ref = ref_of(lease);
    struct defrag_error unused;
    cJSON *stored = NULL;

    if (dfg_api_get(&stored, &lease->api, &ref, &unused) == DFG_API_OK &&
        dfg_has_string(stored, "spec.holderIdentity", lease->holder)) {
        cJSON *body = cJSON_CreateObject();

        dfg_put_string(body, "spec.holderIdentity", "");
        dfg_api_patch(NULL, &lease->api, &ref, dfg_get_string(stored, "metadata.resourceVersion"),
                      body, &unused);
    }
    cJSON_Delete(stored);
}

void dfg_lease_release(struct dfg_lease *lease)
{
    if (lease->standing_for_election) {
        defrag_cancel_request(&lease->stop);
        pthread_join(lease->thread, NULL);
        if (lease->standing == DFG_ELECTED || lease->standing == DFG_CARETAKER)
            hand_back(lease);
    }
    dfg_api_release(&lease->api);
}

enum dfg_standing dfg_lease_standing(struct dfg_lease *lease)
{
    pthread_mutex_lock(&lease->mutex);
    enum dfg_standing standing = lease->standing;
    if (standing != DFG_STANDBY && dfg_clock_ms() >= lease->valid_until)
        standing = DFG_UNDECIDED;
    pthread_mutex_unlock(&lease->mutex);
    return standing;
}

enum defrag_code dfg_lease_failure(struct dfg_lease *lease, struct defrag_error *err)
{
    pthread_mutex_lock(&lease->mutex);
    enum defrag_code code = lease->failure.code;
    if (code != DEFRAG_OK)
        *err = lease->failure;
    pthread_mutex_unlock(&lease->mutex);
    return code;
}

enum dfg_liveness dfg_lease_rival(const struct dfg_lease *lease, struct dfg_api *api,
                                  const char *runner)
{
    char space[64], name[64], holder[256];
    struct dfg_ref ref = { &dfg_leases, space, name, NULL };
    struct defrag_error unused;
    cJSON *stored = NULL;

    /* We were elected after whoever had our Lease before. */
    if (sscanf(runner, "%63[^/]/%63[^/]/%255s", space, name, holder) != 3 ||
        !dfg_is_object_name(space) || !dfg_is_object_name(name) ||
        (strcmp(space, lease->options.kube.namespace_name) == 0 && strcmp(name, lease->name) == 0))
        return DFG_GONE;

    enum dfg_answer answer = dfg_api_get(&stored, api, &ref, &unused);
    /* There is no time to watch this one, so allow instead for clocks that differ. */
    int64_t renewed_at = dfg_get_time(stored, "spec.renewTime");
    bool alive = dfg_has_string(stored, "spec.holderIdentity", holder) &&
                 dfg_now() - renewed_at < INT64_C(4) * DURATION_SECONDS;
    cJSON_Delete(stored);
    if ((answer != DFG_API_OK && answer != DFG_API_ABSENT) ||
        (alive && dfg_is_future(renewed_at, dfg_now())))
        return DFG_CANNOT_TELL;
    return alive ? DFG_ALIVE : DFG_GONE;
}
