/* One pass over a member's database: its Snapshot stream is read as it comes, and not saved. */
#ifndef DFG_PROBE_PASS_H
#define DFG_PROBE_PASS_H

#include "etcd/session.h"

/* Gives up on a request to cancel, after timeout_ms, when the stream stalls, and before it could
 * raise NOSPACE. The message of a failure is its bare cause. */
enum defrag_code dfg_pass_over(struct dfg_contents *out, struct dfg_session *session,
                               const struct dfg_member *source, const struct dfg_question *question,
                               int64_t timeout_ms, struct defrag_error *err);

#endif
