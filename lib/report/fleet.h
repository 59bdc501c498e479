/* The status of a fleet: a row and a document for each cluster, and the verdict on them all. */
#ifndef DFG_REPORT_FLEET_H
#define DFG_REPORT_FLEET_H

#include "core/cluster.h"
#include "options/settings.h"
#include "report/report.h"
#include "util/json.h"

/* Sums up a cluster for which status ended with this code and reason. Leaves the strings NULL. */
struct defrag_cluster dfg_fleet_row(const struct dfg_cluster *cluster, enum defrag_code code,
                                    enum dfg_reason reason,
                                    const struct dfg_sweep_settings *settings, int64_t now);

/* As for qsort(): the worse cluster comes first, and names settle a tie. */
int dfg_fleet_row_compare(const struct defrag_cluster *one, const struct defrag_cluster *other);

/* A report takes over 100 KiB, so this is all that is kept of one. */
struct dfg_fleet_entry {
    struct defrag_cluster row; /* Its strings point into the document. */
    cJSON *document;           /* NULL for a cluster that is left out. */
};

struct defrag_fleet {
    struct defrag_error result;
    size_t count;
    struct dfg_fleet_entry *entries;
};

/* Ends the report of work that ran out of sockets. What it says of the cluster's health is dropped,
 * and so are the members unless one was defragmented. */
void dfg_report_lack_of_files(struct defrag_report *report, enum defrag_code code);

/* The options are those of the report, and name its cluster. Returns false when out of memory. */
bool dfg_fleet_entry_fill(struct dfg_fleet_entry *out, const struct defrag_report *report,
                          const struct defrag_options *options);

/* Removes the entries that have no document, and sorts the others worst first. */
void dfg_fleet_sort(struct defrag_fleet *fleet);
/* Removes every entry. */
void dfg_fleet_clear(struct defrag_fleet *fleet);

/* Counts the clusters in each state, and makes that the fleet's result. */
void dfg_fleet_conclude(struct defrag_fleet *fleet);

#endif
