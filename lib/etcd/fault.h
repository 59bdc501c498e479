/* The ways in which a call to etcd can fail, and what each tells of the call's effect. */
#ifndef DFG_ETCD_FAULT_H
#define DFG_ETCD_FAULT_H

#include <stdbool.h>
#include <stdint.h>

enum dfg_fault {
    DFG_FAULT_NONE,
    DFG_FAULT_UNSENT, /* The call never reached etcd. */

    DFG_FAULT_TIMEOUT,
    DFG_FAULT_UNCERTAIN, /* The connection broke, we stopped waiting, or the reply made no sense. */
    DFG_FAULT_TOO_BIG,   /* The reply passed the call's size limit. */

    DFG_FAULT_REFUSED, /* An error from etcd that has no name of its own below. */
    DFG_FAULT_NOSPACE,
    DFG_FAULT_DISK_FULL,
    DFG_FAULT_LEARNER,
    DFG_FAULT_NOT_LEADER,
    DFG_FAULT_COMPACTED,
    DFG_FAULT_NO_LEASE,
    DFG_FAULT_BAD_LOGIN,
    DFG_FAULT_FORBIDDEN,

    /* The client handles these itself, so no finished call has them. */
    DFG_FAULT_STALE_TOKEN,
    DFG_FAULT_AUTH_OFF,
    DFG_FAULT_OTHER_PROTOCOL,
};

struct dfg_transfer;

/* For a transfer that brought no whole reply. */
enum dfg_fault dfg_fault_of_transfer(const struct dfg_transfer *transfer);
/* For an error with gRPC's status code, or with 0 if it has none. */
enum dfg_fault dfg_fault_of_error(int64_t code, const char *message);
/* Whether such an error says that the gateway cannot reach its own server. */
bool dfg_fault_is_gateways_own(int64_t code, const char *message);
/* Our own copy of the words by which we know this cause, or NULL. */
const char *dfg_fault_own_words(const char *cause);

/* The outcome is unknown: etcd may have carried the call out, or may still be working on it. */
bool dfg_fault_may_still_be_running(enum dfg_fault fault);
/* etcd received the call and ended it with an error. */
bool dfg_fault_ended_by_etcd(enum dfg_fault fault);
/* etcd did not accept the login, or the user lacks permission. */
bool dfg_fault_denies_access(enum dfg_fault fault);

#endif
