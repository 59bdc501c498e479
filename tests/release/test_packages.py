"""What `make release` leaves in build/release, installed and used as a user would."""

import json
import platform
import re
import shutil
import subprocess
import tarfile

import pytest

from harness import DEFRAG_BIN, MIB, ROOT

RELEASE = ROOT / "build/release"
VERSION = subprocess.check_output([DEFRAG_BIN, "--version"], text=True).split()[1]
CPUS = {"amd64": "x86_64", "arm64": "aarch64"}
MACHINES = {"amd64": "X86-64", "arm64": "AArch64"}
IMAGE = RELEASE / f"etcd-defrag-{VERSION}-image.tar"
AS_ROOT = ["unshare", "--map-root-user"]

each_architecture = pytest.mark.parametrize("arch", CPUS)


def built(arch):
    return ROOT / "build/static" / arch / "etcd-defrag"


def assert_complete(arch, program, share, docs="etcd-defrag"):
    assert program.read_bytes() == built(arch).read_bytes()
    assert program.stat().st_mode & 0o777 == 0o755
    for path in ("man/man1/etcd-defrag.1.gz", "bash-completion/completions/etcd-defrag",
                 f"doc/{docs}/COMPONENTS", f"doc/{docs}/licences/LGPL-2.1",
                 f"doc/{docs}/examples/systemd/etcd-defrag.timer"):
        assert (share / path).stat().st_size > 0


@each_architecture
def test_the_file_is_a_small_hardened_static_pie(arch):
    facts = subprocess.check_output(["readelf", "-Whld", built(arch)], text=True)
    for wanted in (MACHINES[arch], r"Type: +DYN", "GNU_RELRO", "BIND_NOW", "GNU_STACK.* RW "):
        assert re.search(wanted, facts)
    assert not re.search("INTERP|NEEDED|TEXTREL", facts)
    calls = subprocess.check_output(["nm", "-u", built(arch).with_name("libdefrag.a")], text=True)
    assert "__stack_chk_fail" in calls and "printf_chk" in calls
    assert built(arch).stat().st_size <= 8 * MIB
    assert str(ROOT).encode() + b"/build" not in built(arch).read_bytes()


@each_architecture
def test_the_tar_holds_a_file_that_runs(arch, execute, tmp_path):
    top = tmp_path / f"etcd-defrag-{VERSION}-linux-{arch}"
    execute("tar", "-xf", RELEASE / f"{top.name}.tar.gz", "-C", tmp_path)
    assert_complete(arch, top / "etcd-defrag", top / "share")
    emulator = [] if CPUS[arch] == platform.machine() else [f"qemu-{CPUS[arch]}"]
    assert execute(*emulator, top / "etcd-defrag", "--version").says(f"etcd-defrag {VERSION}")


@each_architecture
def test_the_deb_installs_where_there_is_no_other_package(arch, execute, tmp_path):
    package = RELEASE / f"etcd-defrag-static_{VERSION}_{arch}.deb"
    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    dpkg = [*AS_ROOT, "dpkg", f"--root={tmp_path}", "--log=/dev/null", "--path-include=*"]
    execute(*dpkg, "--add-architecture", arch)
    execute(*dpkg, "--install", package)
    assert_complete(arch, tmp_path / "usr/bin/etcd-defrag", tmp_path / "usr/share",
                    docs="etcd-defrag-static")


@each_architecture
def test_the_rpm_installs_where_there_is_no_other_package(arch, execute, tmp_path):
    package = RELEASE / f"etcd-defrag-{VERSION}-1.{CPUS[arch]}.rpm"
    execute(*AS_ROOT, "rpm", f"--root={tmp_path}", "--dbpath=/db", "--ignorearch", "-i", package)
    assert_complete(arch, tmp_path / "usr/bin/etcd-defrag", tmp_path / "usr/share")


def test_the_checksums_cover_every_file(execute):
    checked = execute("env", "-C", RELEASE, "sha256sum", "--check", "SHA256SUMS").stdout
    assert {line.removesuffix(": OK") for line in checked.splitlines()} == {
        path.name for path in RELEASE.iterdir()} - {"SHA256SUMS"}


def test_the_components_have_the_versions_that_are_in_the_file():
    text = (RELEASE / "COMPONENTS").read_text()
    versions = dict(re.findall(r"^([\w-]+) +(\d\S*?)-\S+  ", text, re.MULTILINE))
    for arch in CPUS:
        content = built(arch).read_bytes()
        assert f"OpenSSL {versions['openssl']} ".encode() in content
        assert f"{versions['curl']}\0".encode() in content
    assert {"glibc", "libmicrohttpd", "tzdata"} <= set(versions)


def read_blob(archive, descriptor):
    return archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/"))


def images(archive):
    """By architecture: the configuration, and the one layer."""
    [top] = json.load(archive.extractfile("index.json"))["manifests"]
    found = {}
    for descriptor in json.load(read_blob(archive, top))["manifests"]:
        manifest = json.load(read_blob(archive, descriptor))
        [layer] = manifest["layers"]
        found[descriptor["platform"]["architecture"]] = (
            json.load(read_blob(archive, manifest["config"])),
            tarfile.open(fileobj=read_blob(archive, layer)))
    return found


@each_architecture
def test_the_image_holds_the_file_and_the_public_cas(arch):
    with tarfile.open(IMAGE) as archive:
        config, layer = images(archive)[arch]
        assert (config["os"], config["architecture"]) == ("linux", arch)
        assert layer.extractfile("usr/local/bin/etcd-defrag").read() == built(arch).read_bytes()
        bundle = layer.extractfile("etc/ssl/certs/ca-certificates.crt").read()
        assert bundle.count(b"\n-----BEGIN CERTIFICATE-----\n") > 100
        assert "usr/share/doc/etcd-defrag/COMPONENTS" in layer.getnames()


def test_the_image_sweeps(execute, secured, pki, tmp_path):
    buildah = ["buildah", f"--root={tmp_path}/store", f"--runroot={tmp_path}/run",
               "--storage-driver=vfs"]
    secrets = tmp_path / "secrets"
    secrets.mkdir()
    secrets.chmod(0o755)
    for file in (pki.ca, *pki.client):
        shutil.copy(file, secrets)
        (secrets / file.name).chmod(0o644)
    container = execute(*buildah, "from", "--quiet", f"oci-archive:{IMAGE}").stdout.strip()
    config = json.loads(execute(*buildah, "inspect", container).stdout)["OCIv1"]["config"]
    assert config["User"] == "65532:65532"
    # `buildah run` takes the image's user and variables, but not its entry point.
    execute(*buildah, "run", "--isolation=chroot", "--network=host", f"-v{secrets}:/tls:ro",
            container, "--", *config["Entrypoint"], "run", "--all",
            f"--endpoints={secured.endpoints}", "--cacert=/tls/ca.crt", "--cert=/tls/tls.crt",
            "--key=/tls/tls.key")
    assert secured.defragmented() == ["m2", "m3", "m1"]
    execute(*buildah, "rm", container)
