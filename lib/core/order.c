/* Sorts members into sweep order: a cluster's, or those that a program describes. */
#include "core/order.h"

#include <stdlib.h>
#include <string.h>

static int rank_of(enum defrag_role role)
{
    return role == DEFRAG_ROLE_LEARNER ? 3 : role == DEFRAG_ROLE_LEADER ? 2 : 1;
}

static int by_role_and_name(const void *left, const void *right)
{
    const struct defrag_candidate *one = left;
    const struct defrag_candidate *other = right;
    int difference = rank_of(one->role) - rank_of(other->role);

    return difference ? difference : strcmp(one->name, other->name);
}

void defrag_order_members(struct defrag_candidate *members, size_t count)
{
    if (count > 1)
        qsort(members, count, sizeof(*members), by_role_and_name);
}

/* A member that has been touched keeps its place, whatever its role is now. */
static int by_past_then_role(const void *left, const void *right)
{
    const struct dfg_member *one = ((const struct defrag_candidate *)left)->data;
    const struct dfg_member *other = ((const struct defrag_candidate *)right)->data;

    if (one->record.order == other->record.order)
        return by_role_and_name(left, right);
    if (!one->record.order || !other->record.order)
        return one->record.order ? -1 : 1;
    return one->record.order - other->record.order;
}

static void sort_members(const struct dfg_member *order[DFG_MAX_MEMBERS],
                         const struct dfg_cluster *cluster, int (*by)(const void *, const void *))
{
    struct defrag_candidate sorted[DFG_MAX_MEMBERS];
    size_t count = 0;

    DFG_EACH_MEMBER (member, cluster) {
        enum defrag_role role = member->learner                 ? DEFRAG_ROLE_LEARNER
                                : member->id == cluster->leader ? DEFRAG_ROLE_LEADER
                                                                : DEFRAG_ROLE_FOLLOWER;

        sorted[count++] = (struct defrag_candidate){ member->name, role, member };
    }
    qsort(sorted, count, sizeof(*sorted), by);
    for (size_t i = 0; i < count; i++)
        order[i] = sorted[i].data;
}

void dfg_cluster_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                       const struct dfg_cluster *cluster)
{
    sort_members(order, cluster, by_past_then_role);
}

void dfg_cluster_usual_order(const struct dfg_member *order[DFG_MAX_MEMBERS],
                             const struct dfg_cluster *cluster)
{
    sort_members(order, cluster, by_role_and_name);
}

const struct dfg_member *dfg_first_healthy_voter(const struct dfg_cluster *cluster)
{
    const struct dfg_member *order[DFG_MAX_MEMBERS] = { 0 };

    dfg_cluster_order(order, cluster);
    for (size_t i = 0; i < DFG_MAX_MEMBERS && order[i]; i++)
        if (order[i]->seen.health == DEFRAG_HEALTHY && !order[i]->learner)
            return order[i];
    return NULL;
}
