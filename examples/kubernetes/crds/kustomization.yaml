# kubectl apply -k examples/kubernetes/crds
#
# Leave this step out where Cozystack's etcd-operator has installed CRDs of the same names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - etcddefrags.yaml
  - etcddefragpolicies.yaml
