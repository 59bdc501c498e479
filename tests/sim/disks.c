/* What a runner finds under --data-dir, and the rules that follow from it. */
#include "sim.h"

#include <string.h>

#define UNREADABLE "unreadable"
#define OF_OTHER_CLUSTER "of another cluster"
#define OF_OTHER_MEMBER "of a former member"

static struct model *const model = &sim.model;

/* A member's folder has the member's name. */
static const struct node *owner_of(const char *data_dir)
{
    for (int i = 0; i < model->count; i++)
        if (strcmp(model->nodes[i].name, data_dir) == 0)
            return &model->nodes[i];
    return NULL;
}

void fill_disk(struct node *node)
{
    if (!node->disk_full)
        node->disk_full_since = sim.now;
    node->disk_full = true;
}

const char *choose_data_dir(void)
{
    static const char *const wrong[] = { UNREADABLE, OF_OTHER_CLUSTER, OF_OTHER_MEMBER };
    struct node *local = &model->nodes[between(0, model->count - 1)];

    if (one_in(5))
        return wrong[between(0, 2)];
    if (!sim.calm && one_in(4))
        fill_disk(local);
    return local->name;
}

void read_disk(struct dfg_disk *out, const char *data_dir)
{
    const struct node *owner = owner_of(data_dir);

    *out = (struct dfg_disk){ .cluster = CLUSTER_ID, .member = 1, .free = 4 * QUOTA };
    if (owner) {
        out->member = owner->id;
        if (owner->disk_full)
            out->free = model->live - 1;
    } else if (strcmp(data_dir, OF_OTHER_CLUSTER) == 0) {
        out->member = model->nodes[0].id;
        out->cluster++;
    } else if (strcmp(data_dir, UNREADABLE) == 0) {
        *out = (struct dfg_disk){ .problem = "permission denied" };
    }
}

int sync_disk(const char *data_dir)
{
    expect(owner_of(data_dir), "only a member's folder is synced");
    return 0;
}

void check_disk(const struct runner *runner, const struct node *target)
{
    const char *data_dir = runner->options.sweep.data_dir;

    if (!data_dir)
        return;
    expect(owner_of(data_dir), "nothing is defragmented while --data-dir is no member's");
    expect(owner_of(data_dir) != target || !target->disk_full ||
               !is_old_news(target->disk_full_since),
           "the local member is not defragmented on a full disk");
}
