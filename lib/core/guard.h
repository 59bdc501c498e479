/* When a guard starts a run, and with which settings. */
#ifndef DFG_CORE_GUARD_H
#define DFG_CORE_GUARD_H

#include "core/cluster.h"
#include "options/settings.h"

/* What a guard keeps of one look at the cluster. The sizes are those of the voter that is nearest
 * to its quota, and all zero if no quota is known. */
struct dfg_pressure {
    bool answered, nospace, held;
    size_t available;
    size_t above;    /* How many voters have a file above the threshold. */
    bool data_above; /* One of them has that much in use. */
    int64_t size, in_use, quota, revision;
    int64_t at_ms;
    double growth; /* The bytes in use gained each second since the look before. */
};

/* What a guard remembers of its runs that did not help. Zeroed, there was none. */
struct dfg_backoff {
    int64_t length_ms, since_ms;
    bool froze; /* The last one touched a member. */
    struct dfg_pressure left;
};

/* The settings of the sweep that --schedule starts, and of the run that relieves this pressure. */
struct dfg_sweep_settings dfg_guard_routine(const struct dfg_sweep_settings *given);
struct dfg_sweep_settings dfg_guard_relief(const struct dfg_sweep_settings *given,
                                           const struct dfg_pressure *pressure,
                                           const struct dfg_backoff *backoff);
/* Whether the next relief would discard more history than the one with these settings. */
bool dfg_guard_has_more_to_try(const struct dfg_sweep_settings *tried);

struct dfg_pressure dfg_pressure_of(const struct dfg_cluster *cluster,
                                    const struct dfg_sweep_settings *routine);
void dfg_note_growth(struct dfg_pressure *now, const struct dfg_pressure *before, int64_t now_ms);
bool dfg_is_pressed(const struct dfg_pressure *pressure);

/* After each probe: whether to run now. Forgets the back-off once the pressure is gone. */
bool dfg_guard_acts(struct dfg_backoff *backoff, const struct dfg_pressure *now, int64_t now_ms,
                    int64_t interval_ms);
/* After each run. */
void dfg_guard_back_off(struct dfg_backoff *backoff, const struct dfg_pressure *left, bool froze,
                        int64_t now_ms, int64_t interval_ms);

#endif
