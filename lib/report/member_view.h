/* A member as the public header shows it. */
#ifndef DFG_MEMBER_VIEW_H
#define DFG_MEMBER_VIEW_H

#include "core/cluster.h"

/* The view borrows its strings from the member. */
struct defrag_member dfg_member_view(const struct dfg_member *member);

#endif
