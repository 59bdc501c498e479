# Copied from examples/prometheus/alerts.yml by `make manifests`. Change it there.
# For a sweep that runs at least daily. etcd-defrag-metrics(7) describes the series.
groups:
  - name: etcd-defrag
    rules:
      - alert: EtcdDefragNoRecentSuccess
        expr: time() - etcd_defrag_last_success_timestamp_seconds > 3 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: No sweep of {{ $labels.etcd_cluster }} has succeeded for three days.
          description: Check that its schedule still fires, then ask `etcd-defrag plan`.

      - alert: EtcdDefragNeverSucceeded
        expr: |
          etcd_defrag_last_run_timestamp_seconds
            unless etcd_defrag_last_success_timestamp_seconds
        for: 26h
        labels:
          severity: warning
        annotations:
          summary: No sweep of {{ $labels.etcd_cluster }} has ever succeeded.
          description: The reason is in etcd_defrag_last_run_outcome.

      - alert: EtcdDefragKeepsDeferring
        expr: etcd_defrag_consecutive_deferrals >= 3
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Sweeps of {{ $labels.etcd_cluster }} are deferred again and again.
          description: The cluster is not safe to touch. `etcd-defrag plan` says why.

      - alert: EtcdDefragCannotMakeRoom
        expr: |
          etcd_defrag_member_db_size_in_use_bytes / etcd_defrag_member_quota_bytes > 0.8
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Data fills over 80% of the quota of {{ $labels.member }}.
          description: Defragmenting will not help. See `etcd-defrag status --prefixes`.

      - alert: EtcdDefragStillReadOnly
        expr: etcd_defrag_last_run_outcome{reason="StillNoSpace"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The last sweep left {{ $labels.etcd_cluster }} read-only.
          description: The ways out are listed by `etcd-defrag status`.
