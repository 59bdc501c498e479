"""The dashboard's queries and the alerts, on a real Prometheus that scrapes a real reconciler."""

import json
import os
import re
import urllib.parse
import urllib.request

import pytest

from harness import MIB, ROOT, fill, fill_until_nospace, free_port, wait_for
from harness.system import spawn

from .helm import render
from .space import ALL
from .test_monitor import OFTEN, RARELY, Reconciler

pytestmark = pytest.mark.xdist_group("kube")

PROMETHEUS = ROOT / "build/tools/prometheus"
DASHBOARD = json.loads((ROOT / "examples/grafana/dashboard.json").read_text())
QUERIES = {(panel["type"], panel["title"], target["refId"]): target["expr"]
           for panel in DASHBOARD["panels"] for target in panel["targets"]}


class Prometheus:
    def __init__(self, folder, target):
        self.port = free_port()
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "examples/prometheus/alerts.yml")],
            "scrape_configs": [{"job_name": "reconciler",
                                "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}]}))
        self.process = spawn([PROMETHEUS, f"--config.file={folder}/prometheus.yml",
                              f"--storage.tsdb.path={folder}/data", "--log.level=error",
                              f"--web.listen-address=127.0.0.1:{self.port}"])

    def get(self, path, parameters):
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url) as reply:
            return json.load(reply)["data"]

    def query(self, expression, label="etcd_cluster"):
        found = self.get("query", {"query": expression})["result"]
        return {each["metric"].get(label): float(each["value"][1]) for each in found}

    def alerts(self):
        """Pending or firing."""
        return {(alert["labels"]["alertname"], alert["labels"]["etcd_cluster"])
                for alert in self.get("alerts", {})["alerts"]}


def filled_in(expression, cluster=".*"):
    return expression.replace("$namespace", ".*").replace("$cluster", cluster)


@pytest.fixture
def prometheus(defrag, space, cleanup, tmp_path):
    if not PROMETHEUS.exists():
        stop = pytest.fail if os.environ.get("REQUIRE_KUBE") == "1" else pytest.skip
        stop("needs `make build/tools/prometheus`")
    started = Prometheus(tmp_path, Reconciler(defrag, space, OFTEN).port)
    cleanup.callback(started.process.wait)
    cleanup.callback(started.process.kill)
    return started


def test_a_fleet_in_trouble_and_its_recovery(prometheus, space, single, etcd):
    main, full = single(), etcd(1, quota=8 * MIB)
    fill_until_nospace(full, history=True)
    space.register(full, "full")
    space.secret("down", {"endpoints": f"http://127.0.0.1:{free_port()}"})
    for name in "main", "full", "down":
        space.policy(name, name, schedule=RARELY)
    space.run("once", rule=ALL, minAvailable=0)
    space.wait("once", "Complete")

    def panel(*key, **options):
        return prometheus.query(filled_in(QUERIES[key]), **options)

    def grows():
        fill(main, MIB // 2)
        return "main" in panel("table", "Clusters", "D")

    wait_for(lambda: len(panel("table", "Policies", "A")) == 3 and panel("table", "Last runs", "A")
             and len(panel("table", "Clusters", "F")) == 3, "a scrape", ignoring=(OSError,))
    wait_for(grows, "a trend")
    for key, expression in QUERIES.items():
        assert prometheus.query(filled_in(expression, "main")), key
        assert not prometheus.query(filled_in(expression, "another")), key
    assert [panel(*key)[None] for key in QUERIES if key[0] == "stat"] == [3, 1, 1, 0]
    assert panel("table", "Clusters", "A") == {"main": 0, "down": 1, "full": 2}
    assert panel("table", "Clusters", "B")["full"] == full[0].db_size() / (8 * MIB)
    assert panel("table", "Last runs", "A", label="outcome") == {"Succeeded": 1}

    choices = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices[variable["name"]] = prometheus.get(f"label/{label}/values",
                                                   {"match[]": filled_in(series)})
    assert choices == {"namespace": [space.name], "cluster": ["down", "full", "main"]}

    wait_for(lambda: prometheus.alerts() >= {("EtcdDefragClusterUnreachable", "down"),
                                             ("EtcdDefragClusterReadOnly", "full")}, "the alerts")
    space.patch("secrets", "down", stringData={"endpoints": main.endpoints})
    space.run("rescue", "full", compaction=True, minAvailable=0)
    wait_for(lambda: not prometheus.alerts(), "the alerts to clear")


def test_the_chart_has_the_dashboard():
    chart = render(reconciler={"enabled": True, "dashboard": {"enabled": True}})
    assert json.loads(chart["ConfigMap"]["data"]["etcd-defrag.json"]) == DASHBOARD
    assert chart["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert "ConfigMap" not in render(reconciler={"enabled": True})
