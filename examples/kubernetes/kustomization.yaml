# The examples at once, after the CRDs. Take out what you do not need.
#
#   kubectl create -k examples/kubernetes/crds
#   kubectl apply -k examples/kubernetes
#
# `create` adds the CRDs that are missing, and reports AlreadyExists for the others. Cozystack's
# etcd-operator has CRDs of the same names, and they must stay as they are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - cluster.yaml
  - cronjob-kubeadm.yaml
  - cronjob-service.yaml
  - deployment.yaml
  - run.yaml
  # One policy is enough for a cluster.
  - policy-nightly.yaml
  # This one discards etcd's history, so it is yours to add.
  # - policy-on-demand.yaml
  - policy-weekly.yaml
  - policy-window.yaml
images:
  # Build it with `make image`, push it, and put its name here as newName.
  - name: etcd-defrag
    newTag: 0.3.0
