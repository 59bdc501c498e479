/* A cluster is written as one letter for each member, in the order of their names:
 *   F, f  a follower that is due, or not     L, l  the leader, likewise     n  a learner
 *   x  unreachable     z  frozen     g  lagging     Q  a follower at its quota, mostly free
 *   H  at its quota, and all in use          N  a learner at its quota */
#include "unit.h"

#include "core/assess.h"
#include "core/forecast.h"
#include "core/gate.h"
#include "core/guard.h"
#include "core/step.h"
#include "options/options.h"

#define QUOTA (2 * DFG_GIB)
#define READY .authorised = true, .refreshed = true, .caller_agreed = true

static struct dfg_cluster cluster;

static void add_member(char kind, uint64_t leader)
{
    struct dfg_member *member = &cluster.members[cluster.count++];
    struct dfg_member_status *seen = &member->seen;

    dfg_member_init(member, cluster.count);
    member->started = true;
    member->learner = kind == 'n' || kind == 'N';
    seen->health = kind == 'x'   ? DEFRAG_UNREACHABLE
                   : kind == 'z' ? DEFRAG_FROZEN
                   : kind == 'g' ? DEFRAG_LAGGING
                                 : DEFRAG_HEALTHY;
    seen->answered = kind != 'x' && kind != 'z';
    if (!seen->answered)
        return;
    member->quota = QUOTA;
    seen->leader = leader;
    seen->revision = 5000;
    seen->db_size = strchr("QHN", kind) ? QUOTA : strchr("FLn", kind) ? DFG_GIB : 100 * DFG_MIB;
    seen->in_use = kind == 'H' ? QUOTA : 100 * DFG_MIB;
    strcpy(seen->version, "3.6.9");
}

static void build(const char *members)
{
    memset(&cluster, 0, sizeof(cluster));
    for (const char *kind = members; *kind; kind++)
        add_member(*kind, strcspn(members, "Ll") + 1);
    dfg_health_settle(&cluster);
}

static const struct story {
    const char *name, *members, *option, *value;
    struct dfg_progress progress;
    bool nospace;
    enum dfg_step_kind kind;
    int detail; /* The member that the step acts on, else the reason. */
} stories[] = {
    { "nothing due", "flf", NULL, NULL, { 0 }, false, DFG_STEP_DONE, 0 },
    { "nothing due on one", "l", NULL, NULL, { 0 }, false, DFG_STEP_DONE, 0 },
    { "rights come first", "FLF", NULL, NULL, { 0 }, false, DFG_STEP_AUTHORISE, 0 },
    { "then the lock", "FLF", NULL, NULL, { READY }, false, DFG_STEP_LOCK, 0 },
    { "followers first", "LfF", NULL, NULL, { READY, .lease = 1 }, false, DFG_STEP_DEFRAGMENT, 3 },
    { "the leader hands over",
      "fLf",
      NULL,
      NULL,
      { READY, .lease = 1 },
      false,
      DFG_STEP_HAND_OVER,
      2 },
    { "unless told not to",
      "fLf",
      "move-leader",
      "false",
      { READY, .lease = 1 },
      false,
      DFG_STEP_DEFRAGMENT,
      2 },
    { "but not a fourth time",
      "fLf",
      NULL,
      NULL,
      { READY, .lease = 1, .handovers = 3 },
      false,
      DFG_STEP_STOP,
      2 },
    { "a sole member cannot",
      "L",
      "min-available",
      "0",
      { READY, .lease = 1 },
      false,
      DFG_STEP_DEFRAGMENT,
      1 },
    { "a learner is skipped", "nlff", NULL, NULL, { READY }, false, DFG_STEP_DONE, 0 },
    { "and makes no quorum",
      "FLn",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_STOP,
      DFG_TOO_FEW_MEMBERS },
    { "a member down",
      "FLx",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "may itself be due",
      "flx",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "and can be excused",
      "FLx",
      "min-available",
      "1",
      { READY, .lease = 1 },
      false,
      DFG_STEP_DEFRAGMENT,
      1 },
    { "up to a point",
      "FLxx",
      "min-available",
      "2",
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "a frozen one cannot",
      "FLz",
      "min-available",
      "1",
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "a member behind",
      "FLg",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "no leader",
      "FFF",
      "min-available",
      "0",
      { READY },
      false,
      DFG_STEP_WAIT,
      DFG_CLUSTER_NOT_HEALTHY },
    { "more than there are",
      "FLF",
      "min-available",
      "3",
      { READY },
      false,
      DFG_STEP_STOP,
      DFG_TOO_FEW_MEMBERS },
    { "--member narrows",
      "FLF",
      "member",
      "3",
      { READY, .lease = 1 },
      false,
      DFG_STEP_DEFRAGMENT,
      3 },
    { "a rest is owed", "FLF", NULL, NULL, { READY, .rest_ms = 5 }, false, DFG_STEP_REST, 0 },
    { "too late",
      "FLF",
      "deadline",
      "1s",
      { READY, .elapsed_ms = 1000 },
      false,
      DFG_STEP_STOP,
      DFG_DEADLINE_EXCEEDED },
    { "too long", "FLF", "max-pause", "1s", { READY }, false, DFG_STEP_STOP, DFG_PAUSE_TOO_LONG },
    { "lock lost",
      "FLF",
      NULL,
      NULL,
      { READY, .lock_lost = true },
      false,
      DFG_STEP_STOP,
      DFG_LOCK_LOST },
    { "sizes in doubt",
      "flf",
      "free-space-above",
      "1Mi",
      { .authorised = true },
      false,
      DFG_STEP_REFRESH,
      0 },
    { "compaction is locked", "flf", "compaction", "true", { READY }, false, DFG_STEP_LOCK, 0 },
    { "no lock at the quota", "QlF", NULL, NULL, { READY }, false, DFG_STEP_PROBE_TWICE, 0 },
    { "only the full then",
      "FlQ",
      NULL,
      NULL,
      { READY, .probed_twice = true },
      true,
      DFG_STEP_DEFRAGMENT,
      3 },
    { "a file shrank", "QlQ", NULL, NULL, { READY, .shrunk = 2 }, true, DFG_STEP_STOP, DFG_QUEUED },
    { "room everywhere", "FlF", NULL, NULL, { READY }, true, DFG_STEP_DISARM, 0 },
    { "but for a learner", "flfN", NULL, NULL, { READY }, true, DFG_STEP_DONE, 0 },
    { "which keeps the lock away",
      "FlfN",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_STOP,
      DFG_NEEDS_LOCK },
    { "as does a member left out",
      "FlQ",
      "member",
      "1",
      { READY },
      false,
      DFG_STEP_STOP,
      DFG_NEEDS_LOCK },
    { "only a pass can tell", "HlH", NULL, NULL, { READY }, true, DFG_STEP_SURVEY, 0 },
    { "without one, try a follower",
      "HlH",
      NULL,
      NULL,
      { READY, .surveyed = true, .probed_twice = true },
      true,
      DFG_STEP_DEFRAGMENT,
      1 },
    { "or compact first",
      "HlH",
      "compaction",
      "true",
      { READY, .surveyed = true, .probed_twice = true },
      true,
      DFG_STEP_COMPACT,
      0 },
    { "a snapshot comes before the lock",
      "FLF",
      "snapshot",
      "/",
      { READY },
      false,
      DFG_STEP_SNAPSHOT,
      0 },
    { "a lone member waits",
      "L",
      NULL,
      NULL,
      { READY },
      false,
      DFG_STEP_STOP,
      DFG_TOO_FEW_MEMBERS },
    { "but not one of two that is full",
      "Ql",
      NULL,
      NULL,
      { READY, .probed_twice = true },
      true,
      DFG_STEP_DEFRAGMENT,
      1 },
};

static struct dfg_step decide(const struct story *story)
{
    struct defrag_options *options = defrag_options_new();
    struct dfg_progress progress = story->progress;
    struct defrag_error why;

    build(story->members);
    if (story->nospace)
        dfg_cluster_add_alarm(&cluster, 1, false);
    if (story->option)
        assert_int_equal(defrag_options_set(options, story->option, story->value, &why), DEFRAG_OK);
    dfg_assess(&cluster, &progress, &options->sweep);

    struct dfg_step step = dfg_next_step(&cluster, &progress, &options->sweep);
    defrag_options_free(options);
    return step;
}

TEST(each_story_has_its_next_step)
{
    EACH_CASE (story, stories) {
        struct dfg_step step = decide(story);
        bool acts = !step.obstacle || step.obstacle == DFG_LEADER_RETURNS; /* That one fails it. */
        int detail = step.member && acts ? (int)step.member->id : (int)step.reason;

        if (step.kind != story->kind || detail != story->detail)
            fail_msg("%s: step %d with %d", story->name, step.kind, detail);
    }
}

TEST(the_successor_is_one_already_defragmented)
{
    struct defrag_options *options = defrag_options_new();
    struct dfg_progress progress = { READY, .lease = 1 };

    build("fLf");
    cluster.members[2].record.outcome = DEFRAG_DEFRAGMENTED;
    cluster.members[2].record.order = 1;
    dfg_assess(&cluster, &progress, &options->sweep);
    assert_int_equal(dfg_next_step(&cluster, &progress, &options->sweep).successor->id, 3);
    defrag_options_free(options);
}

TEST(the_rest_is_as_long_as_a_long_pause)
{
    static const int64_t rows[][3] = {
        { 2000, false, 0 }, { 2001, false, 2001 }, { 45000, false, 30000 }, { 9000, true, 0 }
    };
    struct defrag_options *options = defrag_options_new();

    EACH_CASE (row, rows) {
        build("FLF");
        if ((*row)[1])
            dfg_cluster_add_alarm(&cluster, 1, false);
        assert_int_equal(dfg_rest_after((*row)[0], &cluster, &options->sweep), (*row)[2]);
    }
    defrag_options_free(options);
}

static struct dfg_step next_step(struct dfg_progress progress,
                                 const struct dfg_sweep_settings *settings)
{
    dfg_assess(&cluster, &progress, settings);
    return dfg_next_step(&cluster, &progress, settings);
}

TEST(a_rescue_goes_by_the_foretold_sizes)
{
    static const struct {
        const char *name;
        int64_t as_is, as_asked; /* MiB */
        bool compaction;
        enum dfg_step_kind kind;
    } rows[] = {
        { "repacking is enough", 1000, 1000, false, DFG_STEP_DEFRAGMENT },
        { "it would stay full", 2000, 2000, false, DFG_STEP_DONE },
        { "too close to call", 1850, 1850, false, DFG_STEP_DEFRAGMENT },
        { "history", 2000, 100, true, DFG_STEP_COMPACT },
        { "no history is lost in vain", 2000, 1990, true, DFG_STEP_DONE },
    };
    struct defrag_options *options = defrag_options_new();

    EACH_CASE (row, rows) {
        build("HlH");
        dfg_cluster_add_alarm(&cluster, 1, false);
        cluster.foretold = (struct dfg_foretold){ .known = true,
                                                  .as_is = row->as_is * DFG_MIB,
                                                  .as_asked = row->as_asked * DFG_MIB };
        options->sweep.compaction = row->compaction;
        /* It fits the size after the compaction, not the one before. */
        options->sweep.max_pause = row->compaction ? 5 * DFG_SECOND : DFG_UNKNOWN;

        struct dfg_progress progress = { READY, .surveyed = true, .probed_twice = true };
        if (next_step(progress, &options->sweep).kind != row->kind)
            fail_msg("%s", row->name);
    }
    defrag_options_free(options);
}

TEST(a_platforms_pause_limit_never_stops_a_rescue)
{
    struct defrag_options *options = defrag_options_new();

    build("FlF");
    cluster.usual_max_pause = 500;
    assert_int_equal(next_step((struct dfg_progress){ READY, .lease = 1 }, &options->sweep).reason,
                     DFG_PAUSE_TOO_LONG);
    build("QlQ");
    cluster.usual_max_pause = 500;
    assert_int_equal(
        next_step((struct dfg_progress){ READY, .probed_twice = true }, &options->sweep).kind,
        DFG_STEP_DEFRAGMENT);
    defrag_options_free(options);
}

TEST(a_member_that_died_is_spared_until_it_is_named_or_full)
{
    static const struct {
        const char *members, *named;
        uint64_t next;
    } rows[] = { { "FlF", NULL, 3 }, { "FlF", "1", 1 }, { "QlQ", NULL, 1 } };
    struct defrag_options *options = defrag_options_new();

    EACH_CASE (row, rows) {
        struct dfg_sweep_settings settings = options->sweep;

        build(row->members);
        cluster.members[0].killed_revision = 7;
        settings.members = row->named;
        assert_int_equal(
            next_step((struct dfg_progress){ READY, .lease = 1 }, &settings).member->id, row->next);
    }
    defrag_options_free(options);
}

TEST(the_forecast_takes_a_peers_pause_or_else_a_default_rate)
{
    static const struct {
        int64_t peer_now;
        enum defrag_basis basis;
        int64_t pause;
    } rows[] = { { -1, DEFRAG_BASIS_DEFAULT_RATE, 1020 },
                 { 900, DEFRAG_BASIS_PEER_MEASURED, 900 } };

    EACH_CASE (row, rows) {
        build("FLF");
        cluster.members[2].record.outcome = DEFRAG_DEFRAGMENTED;
        cluster.members[2].record.pause_ms = row->peer_now;

        struct dfg_forecast forecast =
            dfg_forecast_for(&cluster, &cluster.members[0], 100 * DFG_MIB);
        assert_int_equal(forecast.basis, row->basis);
        assert_int_equal(forecast.pause_ms, row->pause);
        assert_in_range(forecast.pause_ms, forecast.low_ms, forecast.high_ms);
        assert_true(forecast.high_ms >= 3 * forecast.low_ms);
        assert_in_range(forecast.disk_needed, 110 * DFG_MIB, 130 * DFG_MIB);
    }
}

/* Three files of 82%, of which 70% are in use, 30 s after a look that found this much less. */
static bool guard_compacts_after_gaining(int64_t bytes)
{
    struct dfg_sweep_settings given = { .compaction = true, .disalarm_threshold = 0.9 };

    build("FLF");
    DFG_EACH_MEMBER (member, &cluster) {
        member->seen.db_size = QUOTA / 100 * 82;
        member->seen.in_use = QUOTA / 100 * 70;
    }

    struct dfg_pressure now = dfg_pressure_of(&cluster, &given);
    struct dfg_pressure before = now;
    before.in_use -= bytes;
    dfg_note_growth(&now, &before, 30 * DFG_SECOND);

    struct dfg_sweep_settings relief = dfg_guard_relief(&given, &now, &(struct dfg_backoff){ 0 });
    return dfg_wants_compaction(&cluster, &relief);
}

TEST(a_guard_compacts_if_the_writes_would_outrun_its_sweep)
{
    assert_false(guard_compacts_after_gaining(-100 * DFG_MIB));
    assert_false(guard_compacts_after_gaining(0));
    assert_false(guard_compacts_after_gaining(30 * DFG_MIB));
    assert_true(guard_compacts_after_gaining(600 * DFG_MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_story_has_its_next_step),
        cmocka_unit_test(the_successor_is_one_already_defragmented),
        cmocka_unit_test(the_rest_is_as_long_as_a_long_pause),
        cmocka_unit_test(a_rescue_goes_by_the_foretold_sizes),
        cmocka_unit_test(a_guard_compacts_if_the_writes_would_outrun_its_sweep),
        cmocka_unit_test(a_platforms_pause_limit_never_stops_a_rescue),
        cmocka_unit_test(a_member_that_died_is_spared_until_it_is_named_or_full),
        cmocka_unit_test(the_forecast_takes_a_peers_pause_or_else_a_default_rate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
