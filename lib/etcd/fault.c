/* Classifies the faults of a call. */
#include "etcd/fault.h"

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
