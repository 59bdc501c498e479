/* Taking, renewing and handing back the Lease. */
#include "reconcile/election.h"

#include "core/schedule.h"
#include "kube/names.h"
#include "resources/spec.h"
#include "resources/status.h"
#include "util/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* When a Lease has lapsed. */

enum dfg_lease_step dfg_lease_decide(struct dfg_lease_facts facts)
{
    int64_t duration = facts.duration_seconds > 0 ? facts.duration_seconds : DFG_LEASE_SECONDS;

    if (!facts.held_by_other)
        return DFG_LEASE_CLAIM;
    if (facts.renewed)
        return DFG_LEASE_STAND_BY;
    return facts.unchanged_seconds < duration ? DFG_LEASE_WAIT : DFG_LEASE_CLAIM;
}

enum dfg_liveness dfg_holder_liveness(int64_t renewed_at, int64_t now)
{
    if (dfg_is_future(renewed_at, now))
        return DFG_CANNOT_TELL;
    /* The time is from the holder's clock, so allow for clocks that differ. */
    return now - renewed_at < INT64_C(4) * DFG_LEASE_SECONDS ? DFG_ALIVE : DFG_GONE;
}

/* As Kubernetes' own controllers have them. */
#define VALID_MS (10 * DFG_SECOND)
#define RENEW_MS (2 * DFG_SECOND)
#define POLL_MS DFG_SECOND
#define REQUEST_TIMEOUT_MS (4 * DFG_SECOND)

void dfg_lease_init(struct dfg_lease *lease, const struct dfg_scope *scope)
{
    *lease = (struct dfg_lease){ .scope = *scope, .mutex = PTHREAD_MUTEX_INITIALIZER };
    dfg_format(lease->holder, sizeof(lease->holder), "%s",
               dfg_fresh_name(dfg_this_host().name).text);
    dfg_format(lease->name, sizeof(lease->name), DFG_MANAGER "%s",
               scope->kube->all_namespaces ? "-all" : "");
    if (scope->kube->selector)
        dfg_append(lease->name, sizeof(lease->name), "-%08" PRIx32,
                   dfg_hash(scope->kube->selector));
    dfg_format(lease->runner, sizeof(lease->runner), "%s/%s/%s", scope->kube->namespace_name,
               lease->name, lease->holder);
    dfg_api_init(&lease->api, scope->login, lease->scope.caller, scope->dial_timeout);
    lease->api.timeout_ms = REQUEST_TIMEOUT_MS;
}

static struct dfg_ref ref_of(const struct dfg_lease *lease)
{
    return (struct dfg_ref){ &dfg_leases, lease->scope.kube->namespace_name, lease->name, NULL };
}

static void set_standing(struct dfg_lease *lease, enum dfg_standing standing, int64_t since)
{
    bool changed = dfg_lease_standing(lease) != standing;

    pthread_mutex_lock(&lease->mutex);
    lease->standing = standing;
    lease->valid_until = since + VALID_MS;
    pthread_mutex_unlock(&lease->mutex);
    if (changed && standing == DFG_ELECTED && lease->scope.watch)
        dfg_emit(lease->scope.caller, DEFRAG_EVENT_STEP, NULL, "elected through the Lease %s/%s",
                 lease->scope.kube->namespace_name, lease->name);
    if (changed && standing == DFG_CARETAKER)
        dfg_emit(lease->scope.caller, DEFRAG_EVENT_WARNING, NULL,
                 "the API server's etcd is full, so only clusters under NOSPACE are swept");
    if (changed)
        dfg_pool_wake(lease->scope.pool);
}

/* Notes who holds the Lease and since when it is unchanged, and says so if we must wait. */
static enum dfg_lease_step observe(struct dfg_lease *lease, const cJSON *stored, int64_t now)
{
    const char *holder = dfg_get_string(stored, "spec.holderIdentity");
    struct dfg_lease_facts facts = {
        .held_by_other = *holder && strcmp(holder, lease->holder) != 0,
        .duration_seconds = dfg_get_integer(stored, "spec.leaseDurationSeconds"),
    };

    if (facts.held_by_other &&
        !dfg_has_string(stored, "metadata.resourceVersion", lease->seen_version)) {
        facts.renewed = lease->seen_at != 0;
        dfg_format(lease->seen_version, sizeof(lease->seen_version), "%s",
                   dfg_get_string(stored, "metadata.resourceVersion"));
        lease->seen_at = now;
    }
    if (facts.held_by_other && strcmp(holder, lease->seen_holder) != 0) {
        dfg_emit(lease->scope.caller, DEFRAG_EVENT_STEP, NULL, "waiting: %s holds the Lease %s/%s",
                 holder, lease->scope.kube->namespace_name, lease->name);
        dfg_format(lease->seen_holder, sizeof(lease->seen_holder), "%s", holder);
    }
    facts.unchanged_seconds = (now - lease->seen_at) / DFG_SECOND;
    return dfg_lease_decide(facts);
}

static enum dfg_answer claim(struct dfg_lease *lease, const cJSON *stored, struct defrag_error *err)
{
    struct dfg_ref ref = ref_of(lease);
    cJSON *body = cJSON_CreateObject();
    int64_t transitions = dfg_get_integer(stored, "spec.leaseTransitions");

    dfg_put_string(body, "spec.holderIdentity", lease->holder);
    dfg_put_integer(body, "spec.leaseDurationSeconds", DFG_LEASE_SECONDS);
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

static void report_failure(struct dfg_lease *lease, enum dfg_answer answer,
                           const struct defrag_error *err)
{
    bool final = !lease->scope.watch || answer == DFG_API_REFUSED || answer == DFG_API_ABSENT;

    pthread_mutex_lock(&lease->mutex);
    final = final && lease->standing == DFG_UNDECIDED;
    if (final)
        lease->failure = *err;
    pthread_mutex_unlock(&lease->mutex);
    if (final)
        dfg_pool_wake(lease->scope.pool);
    else if (!lease->warned)
        dfg_emit_error(lease->scope.caller, DEFRAG_EVENT_WARNING, err);
    lease->warned = true;
}

/* Returns how long to pause before the next round. */
static int64_t renew(struct dfg_lease *lease)
{
    struct dfg_ref ref = ref_of(lease);
    int64_t began = dfg_clock_ms();
    struct defrag_error err;
    cJSON *stored = NULL;
    enum dfg_answer answer = dfg_api_get(&stored, &lease->api, &ref, &err);
    bool ours = dfg_has_string(stored, "spec.holderIdentity", lease->holder);
    enum dfg_lease_step step =
        answer == DFG_API_OK ? observe(lease, stored, dfg_clock_ms()) : DFG_LEASE_CLAIM;
    bool taken = step != DFG_LEASE_CLAIM;

    if (step == DFG_LEASE_STAND_BY)
        set_standing(lease, DFG_STANDBY, dfg_clock_ms());
    if (!taken && (answer == DFG_API_OK || answer == DFG_API_ABSENT))
        answer = claim(lease, stored, &err);
    cJSON_Delete(stored);
    if (answer == DFG_API_OK)
        lease->warned = false;
    if (!taken && (answer == DFG_API_OK || (answer == DFG_API_FULL && ours))) {
        lease->seen_at = began;
        *lease->seen_holder = '\0';
        set_standing(lease, answer == DFG_API_OK ? DFG_ELECTED : DFG_CARETAKER, began);
        return RENEW_MS;
    }
    if (answer != DFG_API_OK && answer != DFG_API_CONFLICT)
        report_failure(lease, answer, &err);
    return POLL_MS;
}

static void *keep_renewing(void *context)
{
    struct dfg_lease *lease = context;

    while (dfg_pause(renew(lease), &lease->stop, DFG_CANCEL_GRACEFUL))
        continue;
    return NULL;
}

void dfg_lease_stand(struct dfg_lease *lease)
{
    if (lease->standing_for_election)
        return;
    lease->standing_for_election = pthread_create(&lease->thread, NULL, keep_renewing, lease) == 0;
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
        if (dfg_holds_lease(lease->standing))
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
        (strcmp(space, lease->scope.kube->namespace_name) == 0 && strcmp(name, lease->name) == 0))
        return DFG_GONE;

    enum dfg_answer answer = dfg_api_get(&stored, api, &ref, &unused);
    enum dfg_liveness liveness = DFG_GONE;

    if (answer != DFG_API_OK && answer != DFG_API_ABSENT)
        liveness = DFG_CANNOT_TELL;
    else if (dfg_has_string(stored, "spec.holderIdentity", holder))
        liveness = dfg_holder_liveness(dfg_get_time(stored, "spec.renewTime"), dfg_now());
    cJSON_Delete(stored);
    return liveness;
}
