/* The work on one cluster that reconcile gives to a thread. */
#ifndef DFG_WORKER_H
#define DFG_WORKER_H

#include "kube/controller/election.h"
#include "kube/controller/metrics_server.h"
#include "kube/controller/object.h"
#include "kube/resources/find_cluster.h"

/* What every worker shares. Each part is constant or safe between threads. */
struct dfg_shared {
    struct defrag_options options; /* With the namespace filled in. */
    struct dfg_login *login;
    struct dfg_lease lease;
    struct dfg_metrics *metrics; /* May be NULL. */
    int wake_fd;                 /* An eventfd that wakes the main thread. */
};

enum dfg_work {
    DFG_WORK_NONE,
    DFG_WORK_RUN,          /* Carries out a run, as far as that is possible without waiting. */
    DFG_WORK_WRITE_STATUS, /* Tries again to write the final status of a run. */
    DFG_WORK_PROBE,        /* Reads the sizes for a policy's "when". */
    DFG_WORK_RESCUE,       /* Sweeps for a policy while no run can be created. */
};

/* The thread has it to itself from dfg_worker_start() until done is set. */
struct dfg_worker {
    enum dfg_worker_pool pool; /* Never changes. */
    enum dfg_work kind;
    struct dfg_shared *shared;
    pthread_t thread;
    atomic_bool done;

    struct dfg_ref ref;
    char namespace_name[64], name[254], uid[64], cluster[254], label[320];
    int64_t generation;
    bool is_retry;
    bool patient; /* Its ping has the full timeout. */
    struct defrag_options options;
    struct dfg_api api; /* Keeps its connection from one worker to the next. */

    cJSON *object;                /* As last seen, or NULL. */
    cJSON *unwritten;             /* See struct dfg_retry_state. */
    bool gone;                    /* The object has been deleted. */
    struct defrag_report *report; /* NULL if the worker did not come as far as a report. */
    struct defrag_error result;
    enum dfg_contact contact;
    bool postponed; /* It has no result yet, and needs a job or a patient ping. */
};

/* Derives the worker's options from the controller's, for the object that it has been given. */
void dfg_worker_set_options(struct dfg_worker *worker);

/* The rest is for the worker's thread. */

/* Adds the spec's fields to the options, which then borrow from it. */
void dfg_worker_apply_spec(struct dfg_worker *worker, const struct dfg_spec *spec);
/* Reads the object afresh. False, with the result set if that is a failure, unless it is ours. */
bool dfg_worker_fetch(struct dfg_worker *worker);
/* Starts the report, and ends it too if the cluster cannot be found. Release *out in any case. */
bool dfg_worker_connect(struct dfg_target *out, struct dfg_worker *worker,
                        enum defrag_command command);
/* Whether the worker can go on to sweep. If not, it is postponed, or its report has been ended. */
bool dfg_worker_ping(struct dfg_worker *worker, const struct dfg_connection *connection);
void dfg_worker_count_run(const struct dfg_worker *worker);

#endif
