"""What a user gets from a clone of the last commit, used away from any checkout."""

import os
import re
import shutil
import signal
import subprocess
import tarfile

import pytest

from harness import ROOT, scratch_dir

pytestmark = [
    pytest.mark.xdist_group("install"),
    pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"),
                       reason="needs a git checkout"),
]


def call(*command, cwd=None, **env):
    """Without the caller's variables, among which are the flags of the make that runs us."""
    return subprocess.check_output(command, cwd=cwd, text=True, stdin=subprocess.DEVNULL,
                                   env={"PATH": os.environ["PATH"], **env})


def make(folder, *words):
    call("make", "-s", "-j2", "CFLAGS=-O0", "LDCONFIG=true", *words, cwd=folder)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    return tmp_path_factory.mktemp("install")  # Not in memory, where programs may not run.


@pytest.fixture(scope="module")
def clone(workplace):
    # Under sudo, or in a container, the checkout may be another user's.
    settings = scratch_dir() / "gitconfig"
    settings.write_text("[safe]\ndirectory = *\n")
    call("git", "-c", "advice.detachedHead=false", "clone", "-q", ROOT.as_uri(),
         workplace / "clone", GIT_CONFIG_GLOBAL=settings)
    return workplace / "clone"


@pytest.fixture(scope="module")
def prefix(clone, workplace):
    make(clone, "install", f"PREFIX={workplace}/prefix")
    return workplace / "prefix"


@pytest.fixture(scope="module")
def example(prefix, workplace):
    flags = call("pkg-config", "--cflags", "--libs", "libdefrag",
                 PKG_CONFIG_PATH=prefix / "lib/pkgconfig").split()
    shutil.copy(ROOT / "examples/library/sweep.c", workplace)
    call("cc", "sweep.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "sweep", cwd=workplace)
    return workplace / "sweep"


def test_the_installed_program_sweeps(prefix, start, cluster):
    program = prefix / "bin/etcd-defrag"
    version = call("pkg-config", "--modversion", prefix / "lib/pkgconfig/libdefrag.pc").strip()
    assert start(program, "--version").wait().says(version, "curl")
    start(program, "run", "--all", *cluster.flags, cwd="/").wait()
    assert cluster.defragmented() == ["m2", "m3", "m1"]


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs the package dpkg-dev")
def test_the_packaged_program_sweeps(clone, start, cluster, tmp_path):
    make(clone, "deb")
    [package] = clone.glob("build/etcd-defrag_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    curl = re.search(r"libcurl4(?:t64)? \(>= (\d+)\.(\d+)", depends)
    assert curl and tuple(map(int, curl.groups())) >= (7, 80) and "libmicrohttpd" in depends
    call("dpkg-deb", "--extract", package, tmp_path)
    assert {"usr/share/man/man3/libdefrag.3.gz", "usr/share/zsh/vendor-completions/_etcd-defrag",
            "usr/share/doc/etcd-defrag/examples/systemd/etcd-defrag.timer"} <= files_under(tmp_path)
    start(tmp_path / "usr/bin/etcd-defrag", "run", "--all", *cluster.flags, cwd="/").wait()
    assert cluster.defragmented() == ["m2", "m3", "m1"]


def test_uninstall_removes_what_install_staged(clone, tmp_path):
    stage = tmp_path / "a stage"
    make(clone, "install", f"DESTDIR={stage}", "PREFIX=/opt/x")
    pages = {f"share/man/man{page.suffix[1]}/{page.name}" for page in clone.glob("man/*.[1-9]")}
    assert files_under(stage / "opt/x") == pages | {
        "bin/etcd-defrag", "include/defrag.h", "lib/libdefrag.a", "lib/libdefrag.so",
        "lib/libdefrag.so.0", "lib/pkgconfig/libdefrag.pc",
        "share/bash-completion/completions/etcd-defrag", "share/zsh/site-functions/_etcd-defrag",
        "share/fish/vendor_completions.d/etcd-defrag.fish"}
    assert "libdir=/opt/x/lib\n" in (stage / "opt/x/lib/pkgconfig/libdefrag.pc").read_text()
    (stage / "opt/x/bin/neighbour").touch()
    make(clone, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert files_under(stage) == {"opt/x/bin/neighbour"}


def test_the_archive_holds_the_sources_and_nothing_else(clone):
    (clone / "stray.key").touch()
    make(clone, "dist")
    [archive] = clone.glob("build/etcd-defrag-*.tar.gz")
    top = archive.name.removesuffix(".tar.gz")
    with tarfile.open(archive) as tar:
        assert {entry.name for entry in tar if not entry.isdir()} == {
            f"{top}/{name}" for name in call("git", "ls-files", cwd=clone).splitlines()}


def test_the_library_example_sweeps(example, start, cluster):
    run = start(example, f"endpoints={cluster.endpoints}", "free-space-above=2Mi").wait()
    assert cluster.defragmented() == ["m2", "m3", "m1"]
    assert re.search(r"Plan:\nm2 Pending\n.*Result:\nm2 Defragmented, [\d.]+ MiB", run.stdout, re.S)
    assert "m3: " in run.stderr


def test_the_library_example_cancels_after_the_member_in_flight(example, start, cluster):
    with cluster[1].hold():
        run = start(example, f"endpoints={cluster.endpoints}", "all")
        cluster[1].wait_until_frozen()
        run.signal(signal.SIGINT)
    run.wait(expect=5)
    assert cluster.defragmented() == ["m2"] and run.says("m2 Defragmented")
    assert cluster.client.keys("/etcd-defrag/") == ["/etcd-defrag/sweep"]


def test_the_manual_lists_every_column():
    columns = re.findall(r'(?:TEXT|NUMBER|NUMBER_IF)\("(\w+)"',
                         (ROOT / "lib/report/fields.c").read_text())
    documented = re.findall(r"\w+", " ".join(re.findall(
        r"^\.It Li (.*)", (ROOT / "man/libdefrag.3").read_text(), re.MULTILINE)))
    assert columns and set(columns) <= set(documented)
