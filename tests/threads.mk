# `make test-threads` runs the reconciler under ThreadSanitizer. A report fails the test that
# caused it. These are the tests with most threads: watches, workers, replicas and metrics.

THREAD_BUILD := build/threads
THREAD_TESTS := tests/kube/test_silent.py \
	$(addprefix tests/kube/test_reconcile.py::test_, jobs_clusters_side_by_side \
		a_result_that_cannot_be_written_holds_up_no_other_run metrics_follow_the_objects \
		bad_clusters_and_objects_do_not_hold_up_a_good_one ttl_is_honoured) \
	$(addprefix tests/kube/test_owner.py::test_, a_suspended_policy_holds_its_waiting_run \
		a_correction_reaches_the_stuck_run deleting_a_run_at_work_starts_no_other) \
	$(addprefix tests/kube/test_policies.py::test_, when_waits_for_its_threshold \
		replicas_with_leases_of_their_own_share_no_tick)

.PHONY: test-threads

test-threads:
	$(MAKE) BUILD=$(THREAD_BUILD) CFLAGS='-O1 -g -fsanitize=thread' $(THREAD_BUILD)/etcd-defrag
	DEFRAG_BIN=$(abspath $(THREAD_BUILD)/etcd-defrag) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m pytest $(PYTEST_FLAGS) $(THREAD_TESTS)
