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

  # These need the probes of `reconcile --watch` or `run --watch`. Each guard reports on the whole
  # cluster, and has no etcd_namespace.
  - name: etcd-defrag-clusters
    rules:
      - alert: EtcdDefragClusterUnreachable
        expr: min without (instance, pod) (etcd_defrag_cluster_up) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            No member of {{ with $labels.etcd_namespace }}{{ . }}/{{ end }}{{ $labels.etcd_cluster }}
            answers{{ if not $labels.etcd_namespace }} one of its guards{{ end }}.
          description: >-
            {{ with $labels.etcd_namespace }}`kubectl -n {{ . }} get etcddefragpolicies -o wide`{{
            else }}That guard's log{{ end }} says why.

      - alert: EtcdDefragClusterReadOnly
        expr: max without (instance, pod) (etcd_defrag_cluster_nospace) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.etcd_namespace }}{{ . }}/{{ end }}{{ $labels.etcd_cluster }} is read-only.
          description: >-
            `etcd-defrag status{{ with $labels.etcd_namespace }} -n {{ . }}
            --cluster-name={{ $labels.etcd_cluster }}{{ end }}` lists the ways out.

      - alert: EtcdDefragFullOfData
        expr: max without (instance, pod) (etcd_defrag_cluster_culprit_bytes)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.etcd_cluster }} is filling up with {{ $labels.culprit }}
            ({{ $value | humanize1024 }}B).
          description: >-
            Defragmenting cannot make room. `etcd-defrag status` on a member's node lists the ways out.

      # The offset waits for an hour of history, so that one burst of writes is not a trend.
      - alert: EtcdDefragClusterFullSoon
        expr: |
          max without (instance, pod, member) (
            (etcd_defrag_member_db_size_bytes
              + 3 * 86400 * deriv(etcd_defrag_member_db_size_bytes[6h]))
              / etcd_defrag_member_quota_bytes
            and etcd_defrag_member_db_size_bytes offset 1h
          ) > 1
          and max without (instance, pod) (etcd_defrag_cluster_nospace) == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            At its present growth,
            {{ with $labels.etcd_namespace }}{{ . }}/{{ end }}{{ $labels.etcd_cluster }} is full
            within three days.
          description: >-
            `etcd-defrag status{{ with $labels.etcd_namespace }} -n {{ . }}
            --cluster-name={{ $labels.etcd_cluster }}{{ end }}` says what would make room.
