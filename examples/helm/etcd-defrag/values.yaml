# A release is one of three things. Set exactly one of:
#   preset              a CronJob for the control plane's own etcd, or with guard.enabled a DaemonSet
#   etcd                a CronJob for an etcd behind a Service
#   reconciler.enabled  a Deployment that carries out EtcdDefrag and EtcdDefragPolicy objects

# kubeadm, k3s, rke2, talos, openshift, kops or kubespray. The pod uses the node's network and
# files, so install it in kube-system or another namespace that allows that.
# k0s and microk8s need the systemd timer, and the chart says why.
preset: ""
# The node's etcd data folder, if it is not the preset's usual one. "none" mounts none.
dataDir: ""

etcd:
  # Client URLs. One is enough, if the URLs that the members advertise can be reached too.
  endpoints: []
  # The cluster's name in records; by default the release's. Without endpoints, it names the Secret
  # that describes the cluster, as in etcd-defrag-resources(5).
  name: ""
  # The rest goes with endpoints. Secrets and ConfigMaps are in the release's namespace.
  ca: {secret: "", configMap: "", key: ca.crt}
  clientCertificate: {secret: "", cert: tls.crt, key: tls.key}
  user: ""
  password: {secret: "", key: password}

# With a preset: a pod on each control-plane node, in place of the CronJob. It makes room as soon as
# a member is above 80% of its quota, and needs no API server to do so. It also sweeps by cronJob's
# schedule, timeZone, suspend and rule. It mounts the folder of etcd's certificates, read-only, and
# on most distributions that holds the CA's key too.
guard:
  enabled: false
  # Discard history where defragmenting alone makes no room. Kubernetes does so every five minutes.
  compaction: true
  # Lead the node's API server to another member during each pause. The pod gets NET_ADMIN.
  drain: false
  # On the node's address.
  metricsPort: 9379
  # As for the reconciler, below.
  podMonitor: {enabled: false, labels: {}}
  alerts: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}

cronJob:
  schedule: "17 3 * * *"
  timeZone: Etc/UTC
  suspend: false
  # The flags that say when a member is due. So is one with over 200Mi to give back, or with
  # proportionally more in a file of over 2Gi.
  rule: [--quota-usage-above=80%]
  # Store each run as an EtcdDefrag, and delete it after ttl.
  record: true
  ttl: 720h
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    # Reading a full database takes up to 64Mi plus 3% of its file, which is 310Mi at 8Gi.
    limits: {memory: 512Mi}

reconciler:
  enabled: false
  # One is elected, and the others stand by.
  replicas: 2
  # When false, it serves only the release's namespace, and gets no cluster-wide rights.
  allNamespaces: true
  # Namespaces in which it may read every Secret. Prefer rbac.secrets, which grants single ones.
  clusterNamespaces: []
  # These two need the Prometheus Operator's CRDs. Give the labels that your Prometheus selects.
  podMonitor: {enabled: false, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap with a Grafana dashboard. Give the labels that Grafana's sidecar selects.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
  # Unless limits.memory is set, it is 256Mi plus 320Mi for each of --jobs, so 1536Mi. Each job can
  # then read a full database of 8Gi.
  resources:
    requests: {cpu: 10m, memory: 64Mi}

# With one of these, each sweep first saves a snapshot there, so that a compaction can be undone.
# It is mounted at /snapshots. The files hold all of etcd's data, and nothing deletes them.
snapshots:
  # A PersistentVolumeClaim of the release's namespace. Replicas on two nodes need ReadWriteMany.
  claim: ""
  # A folder of whichever node the pod runs on. Unless the pod runs as root, as it does under every
  # preset but talos, the folder must exist and belong to the pod's user.
  hostPath: ""

# No image is published. Build one with `make image`, push it, and put its name here.
image:
  repository: etcd-defrag
  # By default the chart's appVersion. A digest beats it.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Hooks need /bin/sh, which that image lacks. Set this for an image of your own that has it.
  hasShell: false
imagePullSecrets: []

# --deadline and --defrag-timeout. The Job's deadline and the pod's grace period follow from them.
deadlineSeconds: 1800
defragTimeoutSeconds: 300
# Other flags of etcd-defrag(1). A cluster of one or two members is swept only above 80% of its
# quota or when full, unless you accept its pause with --min-available=0 or 1.
extraArgs: []

crds:
  # Adds the CRDs that are missing, and leaves alone any that it did not add, such as Cozystack's.
  # `helm template` cannot tell, and prints none: with it or with Argo CD, first run
  # `kubectl create -k examples/kubernetes/crds`. Set it to false if you may not read CRDs.
  install: true
serviceAccount:
  create: true
  name: ""
rbac:
  create: true
  # The Secrets that may be read to find a cluster, as NAME or NAMESPACE/NAME: the one that
  # describes it, and those that its .from keys point at. A CronJob may also read etcd.name's.
  secrets: []

# Replaces the preset's.
nodeSelector: {}
# Added to those for a control plane's taints.
tolerations: []
# The guard's is system-node-critical by default.
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# The pod's user, without a preset. Set it to null where the platform assigns one, as OpenShift does.
runAsUser: 65532
# Each field replaces the container's own, as in {seLinuxOptions: {type: spc_t}}.
securityContext: {}
