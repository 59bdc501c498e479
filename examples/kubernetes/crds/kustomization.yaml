# kubectl create -k examples/kubernetes/crds
#
# That leaves an existing CRD as it is. Cozystack's etcd-operator has CRDs of the same names, and
# they must not be overwritten.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - etcddefrags.yaml
  - etcddefragpolicies.yaml
