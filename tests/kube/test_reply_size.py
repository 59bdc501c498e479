"""Replies of the API server that are small as text, but too big once parsed."""

import pytest

from harness import wait_for

from .proxy import ALWAYS, Reply
from .space import RUNS

pytestmark = pytest.mark.xdist_group("kube")

MANY = [0] * 700_000  # 2 MiB of text, and 75 MiB as a tree.


def nested(levels):
    return [nested(levels - 1)] if levels else []


@pytest.mark.parametrize("levels", [0, 100], ids=["flat", "after a deep value"])
def test_such_a_list_is_refused(defrag, space, proxy, levels):
    page = {"metadata": {}, "items": [], "deep": nested(levels), "many": MANY}
    proxy.once("GET", f"/{RUNS}?", Reply(200, page), times=ALWAYS)
    run = defrag(*space.reconcile(server=proxy.url), expect=1)
    assert run.says(f"cannot list {RUNS}", "larger than 64.0 MiB once parsed")


def test_a_smaller_page_is_tried(defrag, space, proxy):
    proxy.once("GET", f"/{RUNS}?limit=250", Reply(200, {"metadata": {}, "many": MANY}))
    defrag(*space.reconcile(server=proxy.url))
    assert any(f"/{RUNS}?limit=63" in each.path for each in proxy.requests)


def test_such_a_watch_event_leads_to_a_new_list(defrag, space, proxy):
    bookmark = {"metadata": {"resourceVersion": "424242"}, "many": MANY}
    proxy.once("GET", f"/{RUNS}?watch", Reply(200, {"type": "BOOKMARK", "object": bookmark}))
    defrag.start(*space.reconcile("--watch", server=proxy.url))
    wait_for(lambda: sum(f"/{RUNS}?limit" in each.path for each in proxy.requests) == 2, "a list")
    assert not any("resourceVersion=424242" in each.path for each in proxy.requests)
