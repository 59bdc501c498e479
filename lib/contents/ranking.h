/* From a tally whose items have been counted to totals, rows and culprits. */
#ifndef DFG_CONTENTS_RANKING_H
#define DFG_CONTENTS_RANKING_H

#include "contents/tally.h"

/* Call it once. It also marks the groups of Events. Returns false when out of memory. */
bool dfg_rank(struct dfg_contents *out, struct dfg_tally *tally);

/* Whether a group holds Events of that namespace, which may be "*". */
bool dfg_holds_events(const struct dfg_tally *tally, const struct dfg_group *group,
                      const char *namespace_name);

#endif
