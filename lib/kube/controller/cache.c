#include "kube/controller/object.h"

#include <stdlib.h>
#include <string.h>

static int compare(const struct dfg_ref *a, const struct dfg_ref *b)
{
    int order = strcmp(a->namespace_name, b->namespace_name);

    return order ? order : strcmp(a->name, b->name);
}

/* Sets *index to where the name is, or would go. */
static struct dfg_object *locate(size_t *index, const struct dfg_table *table,
                                 const struct dfg_ref *ref)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare(&table->objects[middle]->ref, ref) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < table->count && compare(&table->objects[low]->ref, ref) == 0 ? table->objects[low]
                                                                              : NULL;
}

struct dfg_object *dfg_table_find(const struct dfg_table *table, const struct dfg_ref *ref)
{
    size_t index = 0;
    struct dfg_object *object = locate(&index, table, ref);

    return object && (!ref->uid || strcmp(ref->uid, object->ref.uid) == 0) ? object : NULL;
}

/* Leaves in fresh what is no longer needed. */
static void update(struct dfg_object *kept, struct dfg_object *fresh)
{
    struct dfg_object old = *kept;

    *kept = *fresh;
    kept->next = old.next;
    kept->runs = old.runs;
    if (strcmp(old.ref.uid, fresh->ref.uid) == 0) {
        kept->memo = old.memo;
        old.memo = fresh->memo;
    }
    /* An edit may have mended what was wrong, so find out at once. */
    if (kept->generation != old.generation) {
        kept->memo.retry_at = kept->memo.look_at = 0;
        kept->memo.failures = kept->memo.failed_looks = 0;
        kept->memo.trouble = NULL;
    }
    *fresh = old;
}

static bool grow(struct dfg_table *table)
{
    size_t capacity = table->capacity ? table->capacity * 2 : 64;
    struct dfg_object **objects =
        reallocarray(table->objects, capacity, sizeof(struct dfg_object *));

    if (objects)
        *table = (struct dfg_table){ objects, table->count, capacity };
    return objects != NULL;
}

bool dfg_table_put(struct dfg_table *table, struct dfg_object *object)
{
    size_t index = 0;
    struct dfg_object *kept = object ? locate(&index, table, &object->ref) : NULL;

    if (kept && object->version > kept->version)
        update(kept, object);
    if (!object || kept || (table->count == table->capacity && !grow(table))) {
        dfg_object_free(object);
        return kept != NULL;
    }
    memmove(table->objects + index + 1, table->objects + index,
            (table->count++ - index) * sizeof(struct dfg_object *));
    table->objects[index] = object;
    return true;
}

struct dfg_object *dfg_table_take(struct dfg_table *table, const struct dfg_ref *ref)
{
    size_t index = 0;
    struct dfg_object *object = locate(&index, table, ref);

    if (!object || strcmp(ref->uid, object->ref.uid) != 0)
        return NULL;
    memmove(table->objects + index, table->objects + index + 1,
            (--table->count - index) * sizeof(struct dfg_object *));
    return object;
}

void dfg_table_release(struct dfg_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        dfg_object_free(table->objects[i]);
    free(table->objects);
    *table = (struct dfg_table){ 0 };
}

struct filling {
    struct dfg_table *table;
    const struct dfg_collection *of;
};

static bool fill(void *context, const cJSON *tree, bool deleted)
{
    const struct filling *filling = context;

    (void)deleted;
    return dfg_table_put(filling->table, dfg_object_new(filling->of, tree));
}

enum dfg_answer dfg_table_list(struct dfg_table *table, struct dfg_api *api,
                               struct dfg_listing *listing, struct defrag_error *err)
{
    struct filling filling = { table, listing->ref.of };
    struct dfg_listing own = { listing->ref, listing->selector, fill, &filling, "" };
    enum dfg_answer answer = dfg_api_list(api, &own, err);

    memcpy(listing->version, own.version, sizeof(own.version));
    return answer;
}
