"""Releases with known bugs. The members are real, and only the version that they name is not."""

from e2e.common import IN_ORDER, PATIENTLY, SWEEP, untouched


def claim(cluster, *versions):
    for member, version in zip(cluster, versions):
        member.relay.edit_status(lambda status, version=version: status.update(version=version))


def test_releases_that_can_corrupt_defer_unless_allowed(relayed, defrag):
    for version in "3.3.27", "3.4.3", "3.5.0", "3.5.5":
        claim(relayed, "3.5.30", "3.5.30", version)
        with untouched(relayed):
            run = defrag(*SWEEP, PATIENTLY, relayed.entrance, expect=3)
        assert run.reason == "UnsafeVersion" and run.says(version, "--allow-unsafe-version")
    assert defrag("status", relayed.entrance).says("upgrade etcd first", "--allow-unsafe-version")
    defrag(*SWEEP, "--allow-unsafe-version", relayed.entrance)
    assert relayed.defragmented() == IN_ORDER


def test_lesser_bugs_are_warned_of_once_with_the_release_that_fixes_them(relayed, defrag):
    for version, fix in ("3.4.45", "3.5.37"), ("3.6.4", "3.6.18"), ("3.7.4", "3.7.5"):
        claim(relayed, *[version] * 3)
        assert defrag("run", "--all", relayed.entrance).output.count(fix) == 1
    for version in "3.5.37", "3.6.18", "3.7.5", "3.10.0":
        claim(relayed, *[version] * 3)
        assert not defrag("plan", "--all", relayed.entrance).says("warning")


def test_mixed_versions_are_warned_of_once(relayed, defrag):
    claim(relayed, "3.6.18", "3.6.18", "3.5.37")
    run = defrag("run", "--all", relayed.entrance)
    assert relayed.defragmented() == IN_ORDER
    assert run.output.lower().count("warning") == 1 and run.says("3.6.18", "3.5.37")
