"""A policy's schedule follows its timeZone."""

import datetime
import shutil
import time
from zoneinfo import ZoneInfo

import pytest
import yaml

from .apiserver import EXAMPLES, ApiError
from .space import POLICIES, RUNS, condition, seconds, stamp

pytestmark = pytest.mark.xdist_group("kube")

# Neither has daylight saving, so every day has 24 hours.
NEPAL, JAPAN = "Asia/Kathmandu", "Asia/Tokyo"
HOUR, DAY = 3600, 86400
WINDOW = EXAMPLES / "policy-window.yaml"


def daily_at(moment, zone):
    return datetime.datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%M %H * * *")


@pytest.fixture
def tick():
    """A whole minute, an hour ago."""
    return int(time.time()) // 60 * 60 - HOUR


def next_time(space):
    return seconds(space.get(POLICIES, "care")["status"]["nextScheduleTime"])


def test_a_run_is_created_by_the_clocks_of_the_zone(defrag, space, idle, tick):
    for name, zone in ("care", NEPAL), ("elsewhere", JAPAN):
        space.policy(name, schedule=daily_at(tick, NEPAL), timeZone=zone)
        space.set_status(POLICIES, name, lastScheduleTime=stamp(tick - HOUR))
    defrag(*space.reconcile(), env={"TZ": "America/New_York"})
    assert space.names(RUNS) == [f"care-{tick}"] and next_time(space) == tick + DAY


def test_a_new_zone_does_not_fire_for_the_past(defrag, space, idle, tick):
    space.policy("care", schedule=daily_at(tick, NEPAL), timeZone=JAPAN)
    space.set_status(POLICIES, "care", lastScheduleTime=stamp(tick - HOUR))
    defrag(*space.reconcile())
    assert next_time(space) == tick + DAY - 3.25 * HOUR
    space.patch(POLICIES, "care", spec={"timeZone": NEPAL})
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and next_time(space) == tick + DAY


@pytest.mark.parametrize("zone", ["Europe/Berlim", "Local", "../zoneinfo/Europe/Berlin"])
def test_an_unknown_zone_is_named_and_its_times_are_not_made_up_for(defrag, space, idle, tick,
                                                                    zone):
    space.policy("care", schedule=daily_at(tick, NEPAL), timeZone=zone)
    space.set_status(POLICIES, "care", lastScheduleTime=stamp(tick - DAY))
    defrag(*space.reconcile())
    found = condition(space.get(POLICIES, "care"))
    assert (found["status"], found["reason"]) == ("False", "InvalidSchedule")
    assert f'spec.timeZone: unknown time zone "{zone}"' in found["message"]
    space.patch(POLICIES, "care", spec={"timeZone": NEPAL})
    defrag(*space.reconcile())
    assert space.all(RUNS) == [] and next_time(space) == tick + DAY


def test_zones_come_from_tzdir(defrag, space, idle, tick, tmp_path):
    shutil.copy(f"/usr/share/zoneinfo/{NEPAL}", tmp_path / "Office")
    space.policy("care", schedule=daily_at(tick, NEPAL), timeZone="Office")
    defrag(*space.reconcile(), env={"TZDIR": str(tmp_path)})
    assert next_time(space) == tick + DAY


def test_a_zone_needs_a_schedule(defrag, space, tmp_path):
    policy = yaml.safe_load(WINDOW.read_text())
    del policy["spec"]["schedule"]
    with pytest.raises(ApiError, match="timeZone needs schedule"):
        space.create(POLICIES, "care", spec=policy["spec"])
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    assert defrag("plan", "-f", tmp_path / "policy.yaml", expect=2).says("timeZone: needs schedule")


def test_the_window_opens_on_a_weekday_in_berlin(defrag, idle_cluster):
    run = defrag("plan", "-f", WINDOW, "-oyaml", f"--endpoints={idle_cluster.endpoints}")
    opens = yaml.safe_load(run.stdout)["status"]["nextScheduleTime"]
    local = datetime.datetime.fromtimestamp(seconds(opens), ZoneInfo("Europe/Berlin"))
    assert (local.hour, local.minute) == (2, 0) and local.isoweekday() <= 5
    assert -60 < local.timestamp() - time.time() < 3 * DAY + HOUR
