/* The work on one cluster that reconcile gives to a thread. */
#ifndef DFG_RECONCILE_WORKERS_H
#define DFG_RECONCILE_WORKERS_H

#include "reconcile/cluster.h"
#include "reconcile/election.h"
#include "resources/find_cluster.h"

/* What every worker shares. Each part is constant or safe between threads. */
struct dfg_shared {
    struct defrag_options options; /* With the namespace filled in. */
    struct dfg_login *login;
    struct dfg_lease lease;
    struct dfg_pool *pool;
    struct dfg_served served;
};

enum dfg_work {
    DFG_WORK_NONE,
    DFG_WORK_RUN,          /* Carries out a run, as far as that is possible without waiting. */
    DFG_WORK_WRITE_STATUS, /* Tries again to write the final status of a run. */
    DFG_WORK_PROBE,        /* Reads the cluster's state, for its metrics and its policies. */
    DFG_WORK_RESCUE,       /* Sweeps for a policy while no run can be created. */
};

/* The thread has it to itself from its start until its task is done. */
struct dfg_worker {
    enum dfg_work kind;
    bool has_job; /* It is one of the --jobs that may carry out a run. */
    struct dfg_shared *shared;
    struct dfg_served_cluster *cluster;
    struct dfg_task *task;

    struct dfg_ref ref; /* The run or policy. A probe has the cluster's name there. */
    char name[254], uid[64], label[320];
    int64_t generation;
    bool is_retry;
    bool patient; /* Its ping has the full timeout. */
    struct defrag_options options;
    struct dfg_api api; /* Keeps its connection from one worker to the next. */

    cJSON *object;                /* As last seen, or NULL. */
    cJSON *unwritten;             /* See struct dfg_attempts. */
    bool gone;                    /* The object has been deleted. */
    struct defrag_report *report; /* NULL if the worker did not come as far as a report. */
    struct defrag_error result;
    enum dfg_contact contact;
    bool postponed; /* It has no result yet, and needs a job, a patient ping or more sockets. */
};

struct dfg_workers {
    struct dfg_shared *shared;
    struct dfg_worker *each;
    size_t count, jobs;
    bool lack_sockets; /* Some work has had to wait for them. */
};

/* Starts work on the cluster, unless it must wait for a worker or for sockets. object is the run
 * or the policy, or NULL for a probe. work gets the worker. */
bool dfg_workers_start(struct dfg_workers *workers, enum dfg_work kind,
                       struct dfg_served_cluster *cluster, struct dfg_object *object,
                       void (*work)(void *worker));
struct dfg_workload dfg_workload_of(const struct dfg_workers *workers);
/* Waits for the thread, and notes in the cluster's record what the work took. The worker is idle
 * again, but keeps what it handed back until it is cleared. Returns what its work was. */
enum dfg_work dfg_worker_join(struct dfg_worker *worker);
void dfg_worker_clear(struct dfg_worker *worker);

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
/* Call it after a probe or a sweep. If that ran out of sockets, it is postponed, or its report is
 * ended anew to say so. Returns whether there were enough. */
bool dfg_worker_check_sockets(struct dfg_worker *worker);
void dfg_worker_count_run(const struct dfg_worker *worker);
/* The work of a probe. context is the worker. */
void dfg_worker_probe(void *context);

#endif
