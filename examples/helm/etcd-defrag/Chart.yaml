apiVersion: v2
name: etcd-defrag
description: Defragments an etcd cluster on a schedule, one member at a time
type: application
version: 0.3.0
appVersion: 0.3.0
# For a CronJob's timeZone.
kubeVersion: ">=1.27.0-0"
