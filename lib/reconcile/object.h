/* The little that is kept of each object, so that thousands of them fit in a few megabytes. */
#ifndef DFG_RECONCILE_OBJECT_H
#define DFG_RECONCILE_OBJECT_H

#include "kube/api.h"
#include "resources/schema.h"
#include "resources/spec.h"
#include "resources/status.h"

enum dfg_keeper {
    DFG_OURS,
    DFG_RECORDED, /* By run --record, or by a rescue that is still writing it. */
    DFG_FOREIGN,  /* Another controller writes its status. */
    DFG_GOING,    /* It is being deleted, or has been. */
};

struct dfg_run_facts {
    bool started, finished, complete;
    bool fruitful; /* It gave space back, or made the cluster writable. */
    bool changed_cluster;
    int64_t completed_at, ttl; /* Seconds, or DFG_UNKNOWN. */
    char *policy_name, *policy_uid;
    uint32_t fingerprint; /* Of what its policy last gave it, unless it is Complete. */
};

struct dfg_policy_facts {
    struct dfg_policy policy;
    struct dfg_policy_past past; /* As stored. */
    int64_t history_limit, next, last_success, observed_generation;
    char *active;  /* The names in status.active, each between spaces. */
    char *problem; /* What is wrong with the spec, or NULL. */
    bool bad_schedule;
    uint32_t fingerprint; /* Of what it gives its runs. */
};

/* What is wrong with a policy or a cluster. Starts zeroed. */
struct dfg_trouble {
    bool checked;       /* So it is known, and a stored condition no longer counts. */
    const char *reason; /* Static text, or NULL if nothing is wrong. */
    char *message;
};

/* These three are what a reconciler knows beyond what is stored. Times are on dfg_clock_ms(). */
struct dfg_retry {
    int64_t at;
    int failures;
};

struct dfg_attempts {
    bool with_worker;
    enum dfg_instruction instruction; /* What the run's policy last asked of it. */
    cJSON *unwritten;                 /* A status that the API server has yet to take. */
    bool ended;                       /* That status is final. */
};

struct dfg_firing_state {
    uint64_t linked_after;   /* The pass in which the policy last gained a run. */
    uint64_t runs_confirmed; /* Its version whose active runs we have all looked for. */
    bool run_has_worked;     /* The run that it lists was last seen running or finished. */
    struct dfg_trouble trouble;

    /* The tick that waits for a probe, and the last that got one. Each is 0 for none, and
     * DFG_UNKNOWN without a schedule. */
    int64_t awaited_tick, probed_tick;
    int64_t probe_after;
    bool resting; /* The last probe met "when" too soon after a run. */

    bool rescuing;
    int64_t rescue_tick, rescue_fruitless; /* What a rescue could not store. */
};

struct dfg_object {
    struct dfg_ref ref; /* Owns its strings. */
    char *cluster;
    uint64_t version; /* Resource versions are numbers that only grow. */
    int64_t generation, created_at;
    enum dfg_keeper keeper;
    struct dfg_condition condition; /* Owns its reason, and has no message. */
    struct dfg_run_facts run;
    struct dfg_policy_facts *policy; /* NULL for other kinds. */

    uint64_t first_version; /* Orders objects that were created within one second. */
    bool explained;         /* We have said why it is not served. */
    struct dfg_retry retry;
    struct dfg_attempts attempts;   /* Of a run. */
    struct dfg_firing_state firing; /* Of a policy. */

    struct dfg_object *next; /* For whoever has it on a list. */
    /* Set by each pass. */
    struct dfg_object *runs;           /* Those that a policy owns. */
    struct dfg_served_cluster *record; /* Of its cluster. NULL unless it is served. */
    struct dfg_object *sibling;        /* The next of its kind in that record. */
};

/* Returns NULL when out of memory. */
struct dfg_object *dfg_object_new(const struct dfg_collection *of, const cJSON *tree);
void dfg_object_free(struct dfg_object *object);
/* Gives kept the facts of a later version, and leaves in fresh what is no longer needed. */
void dfg_object_update(struct dfg_object *kept, struct dfg_object *fresh);

/* reason is static text, or NULL if nothing is wrong. err gives the message. */
void dfg_set_trouble(struct dfg_trouble *trouble, const char *reason,
                     const struct defrag_error *err);

enum dfg_keeper dfg_keeper_of(const cJSON *tree);
/* Whether the policy's stored status lists the run as active. */
bool dfg_policy_lists(const struct dfg_object *policy, const char *run_name);
/* Returns DFG_UNKNOWN unless it is Complete, at a time that has come. */
int64_t dfg_run_succeeded_at(const struct dfg_object *run);
/* The tick in the name of a run that a policy created. */
int64_t dfg_run_tick(const struct dfg_object *run);
/* Whether it is neither running nor finished. */
bool dfg_run_is_waiting(const struct dfg_object *run);

/* On a policy's run: the fingerprint of what the policy last gave it. An edit of the run itself
 * therefore stands until the policy is edited. */
#define DFG_TEMPLATE_ANNOTATION "etcd-defrag/template"

#define DFG_SUSPENDED "Suspended"
#define DFG_HELD_MESSAGE "held, because its policy is suspended"

/* A run as the policy creates it, without its name. */
cJSON *dfg_run_of_policy(const cJSON *policy);
/* A merge patch that gives a stored run the policy's fields and their fingerprint. */
cJSON *dfg_template_patch(const cJSON *run, const cJSON *policy);

/* policy may be NULL. */
enum dfg_instruction dfg_instruction_for(const struct dfg_object *run,
                                         const struct dfg_object *policy);

#endif
