/* Classifies the faults of a call: from a transfer or an error, and by their outcome. */
#include "etcd/fault.h"

#include "http/http.h"
#include "util/text.h"

#include <string.h>

/* gRPC's status codes. */
enum { CANCELLED = 1, DEADLINE = 4, UNIMPLEMENTED = 12, INTERNAL = 13, UNAVAILABLE = 14 };

/* The codes differ between etcd versions and transports, but the words do not. */
static const struct {
    const char *words;
    enum dfg_fault fault;
} known_errors[] = {
    { "database space exceeded", DFG_FAULT_NOSPACE },
    { "no space left on device", DFG_FAULT_DISK_FULL },
    { "disk quota exceeded", DFG_FAULT_DISK_FULL },
    { "file too large", DFG_FAULT_DISK_FULL },
    { "not supported for learner", DFG_FAULT_LEARNER },
    { "etcdserver: not leader", DFG_FAULT_NOT_LEADER },
    { "has been compacted", DFG_FAULT_COMPACTED },
    { "lease not found", DFG_FAULT_NO_LEASE },
    { "invalid auth token", DFG_FAULT_STALE_TOKEN },
    { "revision of auth store is old", DFG_FAULT_STALE_TOKEN },
    { "revision in header is old", DFG_FAULT_STALE_TOKEN },
    { "authentication is not enabled", DFG_FAULT_AUTH_OFF },
    { "authentication failed", DFG_FAULT_BAD_LOGIN },
    { "user name is empty", DFG_FAULT_BAD_LOGIN },
    { "etcdserver: permission denied", DFG_FAULT_FORBIDDEN },
    { "auth: permission denied", DFG_FAULT_FORBIDDEN },
    { "user name not found", DFG_FAULT_FORBIDDEN },
    { "auth: user not found", DFG_FAULT_FORBIDDEN },
};

/* More words of etcd's, and of our own, that are worth showing when a login fails. */
static const char *const usual_errors[] = {
    "authentication failed, invalid user ID or password",
    "request timed out",
    "deadline exceeded",
    "no leader",
    "leader changed",
    "too many requests",
    "server stopped",
    "corrupt cluster",
    "password was given for no password user",
    "it is not etcd",
    "its gateway cannot reach it",
    "the connection broke",
    "it does not answer as etcd does",
};

enum dfg_fault dfg_fault_of_transfer(const struct dfg_transfer *transfer)
{
    /* A server that refuses our certificate does so before it reads the request. */
    if (!transfer->sent || transfer->fault == DFG_HTTP_TLS)
        return DFG_FAULT_UNSENT;
    if (transfer->fault == DFG_HTTP_TIMEOUT)
        return DFG_FAULT_TIMEOUT;
    return transfer->fault == DFG_HTTP_TOO_BIG ? DFG_FAULT_TOO_BIG : DFG_FAULT_UNCERTAIN;
}

enum dfg_fault dfg_fault_of_error(int64_t code, const char *message)
{
    /* Without a code we cannot tell that the call has ended. */
    bool ended = code != 0 && code != CANCELLED && code != DEADLINE && code != INTERNAL &&
                 code != UNAVAILABLE;
    enum dfg_fault fault = ended ? DFG_FAULT_REFUSED : DFG_FAULT_UNCERTAIN;

    for (size_t i = 0; i < DFG_COUNT(known_errors); i++)
        if (strstr(message, known_errors[i].words))
            fault = known_errors[i].fault;
    return code == UNIMPLEMENTED ? DFG_FAULT_OTHER_PROTOCOL : fault;
}

/* The gateway dials its own server. When that fails, the error's text depends on timing. */
bool dfg_fault_is_gateways_own(int64_t code, const char *message)
{
    return code == UNAVAILABLE && !strstr(message, "etcdserver:") &&
           (strstr(message, "tls:") || strstr(message, "connection") || strstr(message, " tcp "));
}

const char *dfg_fault_own_words(const char *cause)
{
    for (size_t i = 0; i < DFG_COUNT(usual_errors); i++)
        if (strstr(cause, usual_errors[i]))
            return usual_errors[i];
    for (size_t i = 0; i < DFG_COUNT(known_errors); i++)
        if (strstr(cause, known_errors[i].words))
            return known_errors[i].words;
    return NULL;
}

enum outcome { SUCCEEDED, NOT_SENT, UNKNOWN, ENDED_BY_ETCD };

/* There is no default, so that the compiler asks where a new fault belongs. */
static enum outcome outcome_of(enum dfg_fault fault)
{
    switch (fault) {
    case DFG_FAULT_NONE:
        return SUCCEEDED;
    case DFG_FAULT_UNSENT:
        return NOT_SENT;
    case DFG_FAULT_REFUSED:
    case DFG_FAULT_NOSPACE:
    case DFG_FAULT_DISK_FULL:
    case DFG_FAULT_LEARNER:
    case DFG_FAULT_NOT_LEADER:
    case DFG_FAULT_COMPACTED:
    case DFG_FAULT_NO_LEASE:
    case DFG_FAULT_BAD_LOGIN:
    case DFG_FAULT_FORBIDDEN:
    case DFG_FAULT_STALE_TOKEN:
    case DFG_FAULT_AUTH_OFF:
        return ENDED_BY_ETCD;
    case DFG_FAULT_TIMEOUT:
    case DFG_FAULT_UNCERTAIN:
    case DFG_FAULT_TOO_BIG:
    case DFG_FAULT_OTHER_PROTOCOL:
        break;
    }
    return UNKNOWN;
}

bool dfg_fault_may_still_be_running(enum dfg_fault fault)
{
    return outcome_of(fault) == UNKNOWN;
}

bool dfg_fault_ended_by_etcd(enum dfg_fault fault)
{
    return outcome_of(fault) == ENDED_BY_ETCD;
}

bool dfg_fault_denies_access(enum dfg_fault fault)
{
    return fault == DFG_FAULT_BAD_LOGIN || fault == DFG_FAULT_FORBIDDEN;
}
