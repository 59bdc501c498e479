/* Reads one member's replies to a probe into its status. */
#ifndef DFG_MEMBER_STATUS_H
#define DFG_MEMBER_STATUS_H

#include "etcd/session.h"

/* An answer this much later than the others may describe another moment. */
#define SLOW_REPLY_MS DFG_SECOND

/* The calls that a probe makes to each member. */
enum dfg_probe_call { LIST, STATUS, READ, PROBE_CALLS };

/* A call that was not made has no URL. Drops the replies if another member sent them. It may make
 * one more short call, to tell a frozen member from an unreachable one. */
void dfg_member_status_read(struct dfg_session *session, struct dfg_member *member,
                            struct dfg_call calls[PROBE_CALLS]);

#endif
