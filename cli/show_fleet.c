/* Prints the table of status -A and status -l. */
#include "show.h"

#include "row.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

static void add_health(struct table *table, const struct defrag_cluster *cluster)
{
    switch (cluster->state) {
    case DEFRAG_CLUSTER_HEALTHY:
        if (cluster->left_drained)
            table_add(table, YELLOW, "1 drained");
        else
            table_add(table, GREEN, "healthy");
        break;
    case DEFRAG_CLUSTER_UNHEALTHY:
        if (cluster->healthy_members < cluster->members)
            table_add(table, RED, "%zu/%zu healthy", cluster->healthy_members, cluster->members);
        else
            table_add(table, RED, "unhealthy");
        break;
    case DEFRAG_CLUSTER_UNREACHABLE:
        table_add(table, RED, "unreachable");
        break;
    case DEFRAG_CLUSTER_READ_ONLY:
        table_add(table, RED, "read-only");
        break;
    case DEFRAG_CLUSTER_NOT_PROBED:
        table_add(table, YELLOW, "not probed");
        break;
    default:
        table_add(table, PLAIN, "unknown");
        break;
    }
}

static void add_quota_use(struct table *table, const struct defrag_cluster *cluster)
{
    if (cluster->quota <= 0 || cluster->quota == DEFRAG_NO_QUOTA) {
        table_add(table, PLAIN, "%s", cluster->quota == DEFRAG_NO_QUOTA ? "none" : "-");
        return;
    }

    double percent = (double)cluster->size * 100 / (double)cluster->quota;
    table_add(table, quota_colour(percent), "%.0f%%", fmin(floor(percent), 9999));
}

static void add_alarm(struct table *table, const struct defrag_cluster *cluster)
{
    if (cluster->corrupt || cluster->state == DEFRAG_CLUSTER_READ_ONLY)
        table_add(table, RED, "%s", cluster->corrupt ? "CORRUPT" : "NOSPACE");
    else
        table_add(table, PLAIN, "-");
}

/* In one unit, as kubectl shows an age. A span is negative where two clocks disagree. */
static void add_span(struct table *table, bool known, int64_t seconds, const char *suffix)
{
    int64_t minutes = seconds > 0 ? seconds / 60 : 0, hours = minutes / 60, days = hours / 24;

    if (!known)
        table_add(table, PLAIN, "-");
    else if (hours < 2)
        table_add(table, PLAIN, "%" PRId64 "m%s", minutes, suffix);
    else if (days < 2)
        table_add(table, PLAIN, "%" PRId64 "h%s", hours, suffix);
    else if (days < 1000)
        table_add(table, PLAIN, "%" PRId64 "d%s", days, suffix);
    else
        table_add(table, PLAIN, "%" PRId64 "y%s", days / 365, suffix);
}

static const char *next_step_words(enum defrag_next next)
{
    switch (next) {
    case DEFRAG_NEXT_NOTHING:
        return "-";
    case DEFRAG_NEXT_RUN:
        return "run";
    case DEFRAG_NEXT_RUN_ALL:
        return "run --all";
    case DEFRAG_NEXT_MAKE_ROOM:
        return "make room";
    case DEFRAG_NEXT_WAIT:
        return "wait";
    case DEFRAG_NEXT_HELD:
        return "on hold";
    case DEFRAG_NEXT_PUT_BACK:
        return "put back";
    case DEFRAG_NEXT_FIX_ACCESS:
        return "fix access";
    default:
        return "investigate";
    }
}

/* Each row is made twice, and must come out the same. */
struct fleet_view {
    const struct defrag_fleet *fleet;
    int64_t now;
};

static bool add_cluster(struct table *table, const void *context, size_t index)
{
    const struct fleet_view *view = context;
    const struct defrag_cluster *cluster = defrag_fleet_cluster(view->fleet, index);

    if (!cluster)
        return false;
    table_add(table, BOLD, "%s/%s", cluster->namespace_name, cluster->name);
    add_health(table, cluster);
    add_quota_use(table, cluster);
    add_size(table, cluster->reclaimable);
    add_alarm(table, cluster);
    add_span(table, cluster->last_sweep_at != DEFRAG_UNKNOWN, view->now - cluster->last_sweep_at,
             " ago");
    add_span(table, cluster->quota_expected_at != DEFRAG_UNKNOWN,
             cluster->quota_expected_at - view->now, "");
    table_add(table, PLAIN, "%s", next_step_words(cluster->next));
    return true;
}

void show_fleet(FILE *out, const struct defrag_fleet *fleet)
{
    static const char *const headings[] = { "CLUSTER",      "HEALTH",    ">QUOTA",
                                            ">RECLAIMABLE", "ALARM",     ">SWEPT",
                                            ">FULL IN",     "NEXT STEP", NULL };
    static struct table table;

    table_start(&table, headings);
    table_print_long(out, &table, 0, add_cluster, &(struct fleet_view){ fleet, time(NULL) });
    fputc('\n', out);
}
