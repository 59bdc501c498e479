/* One command's calls to one cluster. The functions that wait also renew the lock, show progress
 * and notice a request to cancel. */
#ifndef DFG_ETCD_SESSION_H
#define DFG_ETCD_SESSION_H

#include "core/cluster.h"
#include "etcd/connection.h"
#include "etcd/routes.h"
#include "etcd/rpc.h"
#include "etcd/world.h"
#include "options/options.h"
#include "util/caller.h"
#include "util/text.h"

#define DFG_RENEW_EVERY (10 * DFG_SECOND)
/* A healthy member in the same data centre answers within this many milliseconds. */
#define DFG_PROMPT_MS 50

/* keys.c takes and releases the lock. The session renews its lease whenever it waits. */
struct dfg_lock {
    int64_t lease;      /* 0 until one may have been granted. */
    bool held;          /* The key was seen to be ours, and has not been seen otherwise. */
    int64_t renewed_at; /* The lease lasts at least its TTL from this time. */
    int64_t next_renewal;
    unsigned failures;
    Dfg__LeaseRequest request;
    struct dfg_call renewal;
    char renewal_url[DFG_URL_SIZE];
};

/* What progress events say that we are doing. */
struct dfg_activity {
    char text[320];
    const char *member;
    int64_t since, expected_ms, shown_at;
};

struct dfg_session {
    struct dfg_world *world;
    const struct dfg_caller *caller;
    const struct dfg_sweep_settings *settings;
    int64_t command_timeout;
    const struct dfg_connection *connection;
    struct dfg_cluster *cluster;
    const char *host; /* This machine's name. */
    void (*warn)(void *context, const char *text);
    void *warn_context;

    struct dfg_call *running; /* Started, and not yet validated. */
    struct dfg_routes routes;
    struct dfg_lock lock;
    struct dfg_activity activity;
    bool wants_metrics;    /* Otherwise they are read only for a quota, and under --local. */
    bool nearby;           /* The endpoints answered promptly. */
    bool membership_fixed; /* From now on, a change is only flagged. */
    uint64_t busy;         /* The member that we are freezing, or 0. */
    int64_t probed_at, awake_at;
    bool was_suspended; /* This process did not run for several seconds. */
};

int64_t dfg_uptime(const struct dfg_session *session);
enum dfg_cancel_level dfg_session_cancel_level(const struct dfg_session *session);
/* Whether a wait that stops at this cancel level must stop now. An immediate cancel stops all. */
bool dfg_session_must_stop(const struct dfg_session *session, enum dfg_cancel_level stop_at);

/* Sets the text of the progress events from now on. member may be NULL. */
void dfg_begin(struct dfg_session *session, const struct dfg_member *member, int64_t expected_ms,
               const char *format, ...) DFG_PRINTF(4, 5);

void dfg_session_warn(struct dfg_session *session, const char *format, ...) DFG_PRINTF(2, 3);

/* A call with the usual timeout, not yet started. */
struct dfg_call dfg_call_to(const struct dfg_session *session, const char *url, enum dfg_rpc rpc,
                            const void *request);
void dfg_call_start(struct dfg_session *session, struct dfg_call *call);
/* Abandons the call if it is running, and frees its reply. Accepts a zeroed call. */
void dfg_call_drop(struct dfg_session *session, struct dfg_call *call);

/* The cancel level at which a probe is abandoned. Once a run has begun its work, a graceful cancel
 * lets the probe finish, since the report needs it. */
enum dfg_cancel_level dfg_probe_cancel_level(const struct dfg_session *session);

/* Waits for the calls that were started, up to the deadline. Returns whether all are done. */
bool dfg_await_until(struct dfg_session *session, const struct dfg_call *calls, size_t count,
                     int64_t deadline);
/* Waits for the calls that were started. At this cancel level, the rest end as uncertain. */
void dfg_await(struct dfg_session *session, struct dfg_call *calls, size_t count,
               enum dfg_cancel_level stop_at);
/* Starts and awaits one call, and keeps only its fault and cause. */
enum dfg_fault dfg_perform(struct dfg_session *session, struct dfg_call *call);
/* Waits for one tick at most, whatever the cancel level. */
void dfg_wait_once(struct dfg_session *session, int64_t deadline);
/* Returns early when asked to stop. */
void dfg_sleep(struct dfg_session *session, int64_t ms);

/* Renews the lock's lease now, and waits for the result. */
void dfg_await_renewal(struct dfg_session *session);

/* A healthy voter to send a request through, and not the busy one if there is a choice. The
 * leader comes first, as the others would pass a write on to it, and each attempt picks another.
 * Returns NULL if there is none. */
const struct dfg_member *dfg_healthy_voter(const struct dfg_session *session, unsigned attempt);

#define DFG_BYTES(literal) ((ProtobufCBinaryData){ sizeof(literal) - 1, (uint8_t *)(literal) })

#endif
