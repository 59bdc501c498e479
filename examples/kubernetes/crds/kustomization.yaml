# First install:  kubectl create --save-config -k examples/kubernetes/crds
#
# Cozystack's etcd-operator has CRDs of the same names. `create` leaves those alone and adds
# only what is missing. To upgrade CRDs that came from this folder, use `apply` instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - etcddefrags.yaml
  - etcddefragpolicies.yaml
