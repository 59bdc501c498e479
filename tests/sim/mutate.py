"""Takes one safety rule at a time out of the source, and expects the simulation to fail.

Usage: mutate.py PROGRAM SEEDS -- COMPILER AND FLAGS -- OBJECTS AND LIBRARIES
"""

import re
import subprocess
import sys
from pathlib import Path

STEP = "lib/core/step.c"
ASSESS = "lib/core/assess.c"
GATE = "lib/core/gate.c"
DEFRAGMENT = "lib/sweep/defragment.c"
DRAIN = "lib/sweep/drain.c"
APART = "lib/sweep/keys.c"
TURN = "lib/core/turn.c"
LOCK = "lib/etcd/keys.c"
SNAPSHOT = "lib/sweep/snapshot.c"
METRICS = "lib/probe/metrics.c"

# The rule, its file, the code that keeps it, and what takes that code's place.
MUTATIONS = [
    ("1, a member is its ID", "lib/etcd/routes.c", "route->shifting |=", "route->shifting = 0 &&",
     "route->proven ? route->answerer : 0;", "route->answerer;",
     "&& route->answerer == member;", ";"),
    ("2, the gate", STEP, "dfg_check_gate,", ""),
    ("2, CORRUPT", STEP, "if (dfg_cluster_corrupt(cluster))", "if (0)"),
    ("2, membership", GATE, "if (now->cluster->membership_changed)", "if (0)"),
    ("3, quorum", GATE, "others <= voters / 2", "0"),
    ("3, frozen is no excuse", GATE, "worst->seen.health == DEFRAG_FROZEN ||", ""),
    ("3, down must be confirmed", "lib/probe/probe.c", "ask_for_sign_of_life(probe, i);", ";"),
    ("4, followers first", "lib/core/cluster.c", "role == DEFRAG_ROLE_LEADER ? 2 : 1", "1"),
    ("5, the handover", STEP, "|| !now->settings->move_leader", "|| 1"),
    ("6, no second call", DEFRAGMENT, "call->fault != DFG_FAULT_UNSENT ||", ""),
    ("7, the rest", ASSESS, "pause_ms <= REST_ABOVE", "1"),
    ("8, the lock", STEP, "return take(DFG_STEP_LOCK);", "return DFG_UNDECIDED;"),
    ("2, a stale gate", "lib/sweep/state.c", "<= DFG_PROBE_GOOD_FOR", "<= INT64_MAX"),
    ("2, the oldest answer", "lib/probe/probe.c", "*again |= in_doubt ||",
     "session->probed_at = dfg_uptime(session); *again |= in_doubt ||"),
    ("2, a snapshot", STEP, "dfg_check_backups,", ""),
    ("2, metrics once there is work", "lib/sweep/state.c", "(lacks_metrics(state))", "(0)"),
    ("2, a defragmentation in the metrics", METRICS, "if (!seen->defragmenting)", "if (1)"),
    ("2, slow metrics", METRICS, "PAGE_WAIT (2 *", "PAGE_WAIT (5 *"),
    ("2, a compaction", DEFRAGMENT, "&& is_done_compacting(state, member, &barrier)", ""),
    ("8, a delayed call", APART, "? DELAYED_GRACE : USUAL_GRACE", "? USUAL_GRACE : USUAL_GRACE"),
    ("8, a key that keeps changing", APART, "if (again)", "if (0)"),
    ("8, the deadline", STEP, "if (dfg_is_too_late(now))", "if (0)"),
    ("8, no write at the quota", "lib/core/cluster.c", "if (dfg_member_at_quota(member))",
     "if (0)"),
    ("9, room before disarming", STEP, "dfg_first_without_room(cluster, now->settings)", "0"),
    ("10, history", ASSESS, "!settings->compaction || dfg_compaction", "dfg_compaction"),
    ("11, versions", GATE, "if (affected &&", "if (0 &&"),
    ("hooks, before the member", STEP, "hand_over, before_member,", "hand_over,"),
    ("hooks, after the handover", STEP, "hand_over, before_member,", "before_member, hand_over,"),
    ("hooks, a refusal", DRAIN, "return dfg_end(state, DFG_HOOK_FAILED);", "return DFG_NEXT;"),
    ("hooks, a closed gate", STEP, "now->next && !waits", "now->next"),
    ("hooks, health first", STEP, "member->seen.health == DEFRAG_HEALTHY ||", "1 ||"),
    ("hooks, on the way out", DRAIN, "if (state->progress.drained)", "if (0)"),
    ("hooks, a frozen member", "lib/core/cluster.c", "member->seen.health == DEFRAG_FROZEN", "0"),
    ("hooks, the report", DRAIN, "drain->failed_for = member;", ""),
    ("hooks, the key", DRAIN, "if (!has_both_hooks", "if (1 || !has_both_hooks"),
    ("hooks, the next run", STEP, "authorise, restore_member,", "authorise,"),
    ("snapshot, before a compaction", STEP, "check_foretold_member, save_snapshot,",
     "check_foretold_member,"),
    ("snapshot, before a member", STEP, "rest, save_snapshot,", "rest,"),
    ("snapshot, before the handover", STEP, "save_snapshot, exclude_others, hand_over,",
     "exclude_others, hand_over, save_snapshot,"),
    ("snapshot, without our lock", SNAPSHOT, "if (state->progress.lease) {", "if (0) {"),
    ("snapshot, a failure", SNAPSHOT, "if (call.fault)", "if (0)"),
    ("snapshot, nothing to do", STEP, "survey, compact,", "survey, save_snapshot, compact,"),
    ("snapshot, later history", "lib/sweep/compact.c", "return progress->snapshot_saved &&",
     "return 0 &&"),
    ("disk, too full", STEP, "dfg_check_disk, dfg_check_max_pause, dfg_await", "dfg_await"),
    ("disk, unknown", STEP, "dfg_check_data_dir,", ""),
    ("disk, another cluster's", "lib/core/cluster.c", "cluster->disk.cluster == cluster->id", "1"),
    ("hold, whatever the clock says", LOCK, "lock->hold_measured = !lock->lease;",
     "if (timegm(&parts) <= now) lock->present = lock->hold_until = 0;"),
    ("hold, as long as was asked", LOCK, "hold->hold_until = end;", ";"),
    ("Events, after the snapshot", STEP, "save_snapshot, exclude_others, delete_events,",
     "exclude_others, delete_events, save_snapshot,"),
    ("history, not in vain", ASSESS, "|| dfg_compaction_is_futile(cluster, settings)", ""),
    ("a death, remembered", APART, "!remember_death(state) ||", ""),
    ("a death, heeded", ASSESS, "if (member->killed)", "if (0)"),
    ("leases, between handovers", ASSESS, "cluster->handover.present &&", "0 &&"),
    ("a handover, waiting after a signal", "lib/sweep/defragment.c",
     "dfg_session_cancel_level(session) != DFG_CANCEL_IMMEDIATE) dfg_wait_once(session, next);",
     "!dfg_await_until(session, transfer, 1, next)); dfg_sleep(session, 1);"),
    ("events, their step", "lib/sweep/loop.c", "= steps[step.kind].shown_as;",
     "= steps[step.kind == DFG_STEP_HAND_OVER ? DFG_STEP_COMPACT : step.kind].shown_as;"),
    ("turns, the order", TURN, "first && !progress->handovers", "0 && !progress->handovers"),
    ("turns, a missing runner", TURN,
     "turn->since_ms < settings->wait &&", "turn->since_ms < 1e9 &&"),
    ("turns, the rest", TURN, "if (past)", "if (0)"),
    ("turns, no lock while waiting", "lib/sweep/keys.c", "member && state->progress.lease", "0"),
    ("turns, none passed over without a lock", TURN,
     "turn->overdue ? dfg_blocked_by(DFG_TURN_NOT_TAKEN, first)", "turn->overdue ? DFG_UNDECIDED",
     "if (first == now->next)", "if (1)"),
    ("turns, a late call", TURN, "turn->known_ms >= AGREED_AFTER", "turn->known_ms >= -1000000"),
    ("turns, standing in", TURN, "turn->stands_in = settings", "turn->stands_in = 0 && settings"),
    ("turns, peers out of sight", TURN, "!dfg_sees_every_voter(now->cluster)", "0",
     "dfg_sees_every_voter(cluster) && !dfg", "!dfg"),
    ("guard, history", ASSESS, "return !settings->guard_above;", "return 1;"),
    ("guard, stale sizes", STEP, "compacts && !unsure &&", "compacts &&"),
    ("guard, the leader", ASSESS, "if (dfg_is_above_guard(member, member->seen.db_size, settings))",
     "if (0)"),
    ("stale sizes", STEP, "dfg_sizes_in_doubt(cluster, settings)", "0"),
]


def mutated(path: str, edits: list[str]) -> str:
    source = Path(path).read_text()
    for old, new in zip(edits[::2], edits[1::2]):
        pattern = r"\s*".join(map(re.escape, old.split()))
        source, count = re.subn(pattern, new, source, count=1)
        if not count:
            sys.exit(f"{path} no longer has: {old}")
    return source


def main() -> int:
    program, seeds, _, *rest = sys.argv[1:]
    compiler, libraries = rest[:rest.index("--")], rest[rest.index("--") + 1:]
    survivors = 0
    for rule, path, *edits in MUTATIONS:
        # Coming first, the mutant keeps the linker from taking its original out of the archive.
        subprocess.run([*compiler, "-o", program, "-xc", "-", "-xnone", *libraries],
                       input=mutated(path, edits), text=True, check=True)
        result = subprocess.run([program, seeds], capture_output=True, text=True)
        caught = "breaks:" in result.stdout
        survivors += not caught
        print(f"without rule {rule}: {result.stdout.splitlines()[0] if caught else 'NOT CAUGHT'}",
              flush=True)
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
