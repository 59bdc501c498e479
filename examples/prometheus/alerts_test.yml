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

  - name: a cluster that is down for a while, and one that restarts
    interval: 5m
    input_series:
      - series: etcd_defrag_cluster_up{etcd_namespace="n",etcd_cluster="down"}
        values: 0x5 1x3
      - series: etcd_defrag_cluster_up{etcd_namespace="n",etcd_cluster="restarts"}
        values: 1 1 1 0 0 1x4
    alert_rule_test:
      - {alertname: EtcdDefragClusterUnreachable, eval_time: 5m, exp_alerts: []}
      - alertname: EtcdDefragClusterUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {etcd_namespace: "n", etcd_cluster: down, severity: warning}
            exp_annotations:
              summary: No member of n/down answers.
              description: "`kubectl -n n get etcddefragpolicies -o wide` says why."
      - {alertname: EtcdDefragClusterUnreachable, eval_time: 30m, exp_alerts: []}

  - name: read-only until it is rescued
    interval: 5m
    input_series:
      - series: etcd_defrag_cluster_nospace{etcd_namespace="n",etcd_cluster="full"}
        values: 1x3 0x3
      - series: etcd_defrag_cluster_nospace{etcd_namespace="n",etcd_cluster="fine"}
        values: 0x7
    alert_rule_test:
      - {alertname: EtcdDefragClusterReadOnly, eval_time: 0m, exp_alerts: []}
      - alertname: EtcdDefragClusterReadOnly
        eval_time: 10m
        exp_alerts:
          - exp_labels: {etcd_namespace: "n", etcd_cluster: full, severity: critical}
            exp_annotations:
              summary: n/full is read-only.
              description: "`etcd-defrag status -n n --cluster-name=full` lists the ways out."
      - {alertname: EtcdDefragClusterReadOnly, eval_time: 20m, exp_alerts: []}

  # Three days are 864 samples. "fast" is full in 800, "slow" in 1000, and "fast" is swept after 4h.
  - name: growth that fills the quota within three days, until a sweep
    interval: 5m
    input_series:
      - series: etcd_defrag_member_db_size_bytes{etcd_namespace="n",etcd_cluster="fast",member="a"}
        values: 1200+1x47 300x12
      - series: etcd_defrag_member_db_size_bytes{etcd_namespace="n",etcd_cluster="fast",member="b"}
        values: 1200+1x47 300x12
      - series: etcd_defrag_member_quota_bytes{etcd_namespace="n",etcd_cluster="fast",member="a"}
        values: 2000x60
      - series: etcd_defrag_member_quota_bytes{etcd_namespace="n",etcd_cluster="fast",member="b"}
        values: 2000x60
      - series: etcd_defrag_cluster_nospace{etcd_namespace="n",etcd_cluster="fast"}
        values: 0x60
      - series: etcd_defrag_member_db_size_bytes{etcd_cluster="slow",member="a"}
        values: 1000+1x60
      - series: etcd_defrag_member_quota_bytes{etcd_cluster="slow",member="a"}
        values: 2000x60
      - series: etcd_defrag_cluster_nospace{etcd_cluster="slow"}
        values: 0x60
      - series: etcd_defrag_member_db_size_bytes{etcd_cluster="read-only",member="a"}
        values: 2001x60
      - series: etcd_defrag_member_quota_bytes{etcd_cluster="read-only",member="a"}
        values: 2000x60
      - series: etcd_defrag_cluster_nospace{etcd_cluster="read-only"}
        values: 1x60
      # A metrics file changes in steps, once a run, which shows no trend.
      - series: etcd_defrag_member_db_size_bytes{etcd_cluster="from-a-file",member="a"}
        values: 1000x12 1200x48
      - series: etcd_defrag_member_quota_bytes{etcd_cluster="from-a-file",member="a"}
        values: 2000x60
    alert_rule_test:
      - {alertname: EtcdDefragClusterFullSoon, eval_time: 90m, exp_alerts: []}
      - alertname: EtcdDefragClusterFullSoon
        eval_time: 3h
        exp_alerts:
          - exp_labels: {etcd_namespace: "n", etcd_cluster: fast, severity: warning}
            exp_annotations:
              summary: At its present growth, n/fast is full within three days.
              description: "`etcd-defrag status -n n --cluster-name=fast` says what would make room."
      - {alertname: EtcdDefragClusterFullSoon, eval_time: 4h, exp_alerts: []}

  - name: two guards raise each alert once, with commands for a node
    interval: 5m
    input_series:
      - series: etcd_defrag_cluster_nospace{etcd_cluster="c",instance="a",pod="a"}
        values: 1x4
      - series: etcd_defrag_cluster_nospace{etcd_cluster="c",instance="b",pod="b"}
        values: 1x4
      - series: etcd_defrag_cluster_up{etcd_cluster="c",instance="a",pod="a"}
        values: 1x4
      - series: etcd_defrag_cluster_up{etcd_cluster="c",instance="b",pod="b"}
        values: 0x4
      - series: etcd_defrag_cluster_culprit_bytes{etcd_cluster="c",culprit="/logs/",instance="a"}
        values: 1048576x4
      - series: etcd_defrag_cluster_culprit_bytes{etcd_cluster="c",culprit="/logs/",instance="b"}
        values: 2097152x4
    alert_rule_test:
      - alertname: EtcdDefragClusterReadOnly
        eval_time: 15m
        exp_alerts:
          - exp_labels: {etcd_cluster: c, severity: critical}
            exp_annotations:
              summary: c is read-only.
              description: "`etcd-defrag status` lists the ways out."
      - alertname: EtcdDefragClusterUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {etcd_cluster: c, severity: warning}
            exp_annotations:
              summary: No member of c answers one of its guards.
              description: That guard's log says why.
      - alertname: EtcdDefragFullOfData
        eval_time: 15m
        exp_alerts:
          - exp_labels: {etcd_cluster: c, culprit: /logs/, severity: warning}
            exp_annotations:
              summary: c is filling up with /logs/ (2MiB).
              description: >-
                Defragmenting cannot make room. `etcd-defrag status` on a member's node lists the
                ways out.
