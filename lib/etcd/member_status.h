/* What one member's answers to a look say of it. */
#ifndef DFG_MEMBER_STATUS_H
#define DFG_MEMBER_STATUS_H

#include "etcd/session.h"

/* An answer this much later than the others may describe another moment. */
#define SLOW DFG_SECOND

enum dfg_question { LIST, STATUS, READ, QUESTIONS };

/* A question that was not asked has no URL. Drops the replies if they came from somebody else. */
void dfg_member_status_read(struct dfg_session *session, struct dfg_member *member,
                            struct dfg_call calls[QUESTIONS]);

#endif
