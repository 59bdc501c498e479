# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a success that is three days old
    interval: 5m
    input_series:
      - series: etcd_defrag_last_success_timestamp_seconds{etcd_cluster="stale"}
        values: 0x900
      - series: etcd_defrag_last_success_timestamp_seconds{etcd_cluster="recovers"}
        values: 0x870 261000x30
    alert_rule_test:
      - {alertname: EtcdDefragNoRecentSuccess, eval_time: 72h30m, exp_alerts: []}
      - alertname: EtcdDefragNoRecentSuccess
        eval_time: 74h
        exp_alerts:
          - exp_labels: {etcd_cluster: stale, severity: warning}
            exp_annotations:
              summary: No sweep of stale has succeeded for three days.
              description: Check that its schedule still fires, then ask `etcd-defrag plan`.

  - name: no success by the second night
    interval: 5m
    input_series:
      - series: etcd_defrag_last_run_timestamp_seconds{etcd_cluster="broken"}
        values: 0x330
      - series: etcd_defrag_last_run_timestamp_seconds{etcd_cluster="second-try"}
        values: 0x330
      - series: etcd_defrag_last_success_timestamp_seconds{etcd_cluster="second-try"}
        values: _x290 87000x40
    alert_rule_test:
      - {alertname: EtcdDefragNeverSucceeded, eval_time: 24h, exp_alerts: []}
      - alertname: EtcdDefragNeverSucceeded
        eval_time: 27h
        exp_alerts:
          - exp_labels: {etcd_cluster: broken, severity: warning}
            exp_annotations:
              summary: No sweep of broken has ever succeeded.
              description: The reason is in etcd_defrag_last_run_outcome.

  - name: deferrals that last, and a burst that passes
    interval: 5m
    input_series:
      - series: etcd_defrag_consecutive_deferrals{etcd_cluster="stuck"}
        values: 1 2 3x30
      - series: etcd_defrag_consecutive_deferrals{etcd_cluster="upgrading"}
        values: 1+1x8 0x24
      - series: etcd_defrag_consecutive_deferrals{etcd_cluster="twice"}
        values: 2x32
    alert_rule_test:
      - {alertname: EtcdDefragKeepsDeferring, eval_time: 40m, exp_alerts: []}
      - alertname: EtcdDefragKeepsDeferring
        eval_time: 2h
        exp_alerts:
          - exp_labels: {etcd_cluster: stuck, severity: warning}
            exp_annotations:
              summary: Sweeps of stuck are deferred again and again.
              description: The cluster is not safe to touch. `etcd-defrag plan` says why.

  - name: near the quota, with and without room to reclaim
    interval: 5m
    input_series:
      - series: etcd_defrag_member_db_size_in_use_bytes{member="full"}
        values: 850x12
      - series: etcd_defrag_member_db_size_in_use_bytes{member="fragmented"}
        values: 300x12
      - series: etcd_defrag_member_db_size_in_use_bytes{member="no-quota"}
        values: 850x12
      - series: etcd_defrag_member_quota_bytes{member="full"}
        values: 1000x12
      - series: etcd_defrag_member_quota_bytes{member="fragmented"}
        values: 1000x12
    alert_rule_test:
      - {alertname: EtcdDefragCannotMakeRoom, eval_time: 20m, exp_alerts: []}
      - alertname: EtcdDefragCannotMakeRoom
        eval_time: 1h
        exp_alerts:
          - exp_labels: {member: full, severity: warning}
            exp_annotations:
              summary: Data fills over 80% of the quota of full.
              description: Defragmenting will not help. See `etcd-defrag status --prefixes`.

  - name: a rescue that did not work
    interval: 5m
    input_series:
      - series: etcd_defrag_last_run_outcome{etcd_cluster="full",reason="StillNoSpace"}
        values: 1x4
      - series: etcd_defrag_last_run_outcome{etcd_cluster="fine",reason="Complete"}
        values: 1x4
    alert_rule_test:
      - {alertname: EtcdDefragStillReadOnly, eval_time: 0m, exp_alerts: []}
      - alertname: EtcdDefragStillReadOnly
        eval_time: 10m
        exp_alerts:
          - exp_labels: {etcd_cluster: full, reason: StillNoSpace, severity: critical}
            exp_annotations:
              summary: The last sweep left full read-only.
              description: The ways out are listed by `etcd-defrag status`.
