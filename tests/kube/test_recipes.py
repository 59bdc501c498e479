"""Each recipe of examples/kubernetes/platforms is followed, on an imitation of its platform."""

import re
import shlex
from typing import NamedTuple

import pytest
import yaml

from harness import Pki

from . import statefulsets
from .apiserver import EXAMPLES
from .services import Services
from .space import ALL, RUNS, state

RECIPES = EXAMPLES / "platforms"
PASSWORD = "a password of the platform"


class Platform(NamedTuple):
    """What it makes for a cluster called "main". {i} is an ordinal, and {ns} the namespace."""
    statefulset: str
    advertised: list[str]
    hosts: list[str]  # Those that resolve from another namespace.
    certified: list[str] = []  # Those of them that the members' certificates name.
    secrets: dict[str, dict[str, str]] = {}
    configmaps: dict[str, dict[str, str]] = {}


KAMAJI = "main-kamaji-etcd-{i}.main-kamaji-etcd.{ns}.svc"
VCLUSTER = ["main-etcd.{ns}.svc", "main-etcd-{i}.main-etcd-headless.{ns}"]
K0SMOTRON = ["kmc-main-etcd.{ns}.svc", "kmc-main-etcd-{i}.kmc-main-etcd.{ns}.svc"]
HYPERSHIFT = ["etcd-client.{ns}.svc", "etcd-{i}.etcd-discovery.{ns}.svc"]
PLATFORMS = {
    "kamaji-etcd": Platform(
        "main-kamaji-etcd", [f"https://{KAMAJI}.cluster.local"],
        [KAMAJI, f"{KAMAJI}.cluster.local"], [f"{KAMAJI}.cluster.local"],
        {"main-kamaji-etcd-certs": {"ca.crt": "ca"},
         "main-kamaji-etcd-root-client-certs": {"tls.crt": "cert", "tls.key": "key"}}),
    "vcluster": Platform(
        "main-etcd", ["https://main-etcd-{i}.main-etcd-headless.{ns}"], VCLUSTER, VCLUSTER,
        {"main-certs": {"etcd-ca.crt": "ca", "etcd-healthcheck-client.crt": "cert",
                        "etcd-healthcheck-client.key": "key"}}),
    "bitnami": Platform(
        "main-etcd", ["http://main-etcd-{i}.main-etcd-headless.{ns}.svc.cluster.local",
                      "http://main-etcd.{ns}.svc.cluster.local"],
        ["main-etcd.{ns}.svc", "main-etcd.{ns}.svc.cluster.local",
         "main-etcd-{i}.main-etcd-headless.{ns}.svc.cluster.local"],
        secrets={"main-etcd": {"etcd-root-password": "password"}}),
    "k0smotron": Platform(
        "kmc-main-etcd", ["https://kmc-main-etcd-{i}.kmc-main-etcd"], K0SMOTRON, K0SMOTRON,
        {"main-etcd": {"tls.crt": "ca"},
         "main-etcd-server": {"tls.crt": "cert", "tls.key": "key"}}),
    "hypershift": Platform(
        "etcd", ["https://etcd-{i}.etcd-discovery.{ns}.svc"], HYPERSHIFT, HYPERSHIFT,
        {"etcd-client-tls": {"etcd-client.crt": "cert", "etcd-client.key": "key"}},
        {"etcd-ca": {"ca.crt": "ca"}}),
    "etcd-operator": Platform(
        "main", ["http://main-{i}.main.{ns}.svc.cluster.local"],
        ["main-{i}.main.{ns}.svc", "main-{i}.main.{ns}.svc.cluster.local"]),
}


def start_etcd_of(platform, etcd, space, services, pki):
    cluster = etcd(3, start=False, **({"tls": pki, "mutual": True} if platform.certified else {}))
    for i, member in enumerate(cluster):
        advertised, hosts, certified = (
            [each.format(i=i, ns=space.name) for each in names]
            for names in (platform.advertised, platform.hosts, platform.certified))
        services.ports.update(dict.fromkeys(hosts, member.port))
        member.advertise(*(f"{url}:2379" for url in advertised))
        if certified:
            identity = pki.issue(hosts=["127.0.0.1", *certified])
            member.flags.update({"cert-file": identity.cert, "key-file": identity.key})
    return cluster.start()


def create_objects_of(platform, space, pki):
    client = pki.issue("root")
    values = {"ca": pki.ca.read_text(), "cert": client.cert.read_text(),
              "key": client.key.read_text(), "password": PASSWORD}
    for name, keys in platform.secrets.items():
        space.secret(name, {key: values[what] for key, what in keys.items()}, labelled=False)
    for name, keys in platform.configmaps.items():
        space.server.call("POST", f"/api/v1/namespaces/{space.name}/configmaps", {
            "metadata": {"name": name}, "data": {key: values[what] for key, what in keys.items()}})
    statefulsets.create(space, platform.statefulset)


def follow(recipe, space):
    """Applies it in the test's namespace, and runs the commands in its comments."""
    text = re.sub(r"\btenant(-main)?\b|(?<=namespace: )etcd-defrag\b", space.name,
                  recipe.read_text())
    space.server.kubectl("apply", "-f-", input=text)
    for command in re.findall(r"^#   kubectl (.*)", text.replace("\\\n#", ""), re.M):
        space.server.kubectl(*shlex.split(command))


@pytest.mark.parametrize("name", sorted({*PLATFORMS, *(path.stem for path in RECIPES.iterdir())}))
def test_a_recipe_leads_to_every_member(defrag, etcd, space, cleanup, name):
    platform, pki, services = PLATFORMS[name], Pki(), cleanup.enter_context(Services())
    cluster = start_etcd_of(platform, etcd, space, services, pki)
    if name == "bitnami":
        cluster.enable_auth(PASSWORD)
    create_objects_of(platform, space, pki)
    follow(RECIPES / f"{name}.yaml", space)

    # Its rights to Secrets are the recipe's alone.
    kubeconfig = space.kubeconfig("etcd-defrag-reconcile")
    for role in ("reconcile", "lease"):
        space.grant("etcd-defrag-reconcile", f"etcd-defrag-{role}")
    space.run("once", "main-defrag", rule=ALL)
    defrag("reconcile", f"--kubeconfig={kubeconfig}", env={"HTTPS_PROXY": services.url})
    assert state(space.get(RUNS, "once")) == ("Complete", "Complete")
    assert sorted(cluster.defragmented()) == ["m1", "m2", "m3"]


def test_hypershifts_network_policy_admits_the_reconcilers_pods():
    *_, policy = yaml.safe_load_all((RECIPES / "hypershift.yaml").read_text())
    deployment = next(each for each in yaml.safe_load_all(
        (EXAMPLES / "deployment.yaml").read_text()) if each["kind"] == "Deployment")
    [rule] = policy["spec"]["ingress"]
    assert rule["ports"] == [{"protocol": "TCP", "port": 2379}]
    assert rule["from"] == [{
        "namespaceSelector": {
            "matchLabels": {"kubernetes.io/metadata.name": deployment["metadata"]["namespace"]}},
        "podSelector": {"matchLabels": deployment["spec"]["template"]["metadata"]["labels"]}}]
