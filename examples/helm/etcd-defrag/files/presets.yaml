# What a pod needs on each distribution, or under `refusal` why a pod will not do.
#
# A CronJob mounts certificates file by file where their names are known, because a CA's key usually
# lies beside them. The guard mounts their folder, to follow a rotation. The paths are those in
# which the command's --preset looks.
kubeadm:
  nodeSelector: &controlPlane {node-role.kubernetes.io/control-plane: ""}
  user: 0
  files:
    - /etc/kubernetes/pki/etcd/ca.crt
    - /etc/kubernetes/pki/etcd/healthcheck-client.crt
    - /etc/kubernetes/pki/etcd/healthcheck-client.key
  dataDir: /var/lib/etcd
  securityContext: &nodeFiles
    # SELinux keeps an ordinary container from the node's files. Other nodes ignore this.
    seLinuxOptions: &unconfined {type: spc_t}
    # Kubespray and the CIS profiles give files to the user etcd, whose number varies. They are
    # mounted read-only. DAC_READ_SEARCH would also open files outside the mounts, by handle.
    capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
k3s:
  # Only servers with embedded etcd have this label. The default store is SQLite.
  nodeSelector: &etcd {node-role.kubernetes.io/etcd: "true"}
  user: 0
  files:
    - /var/lib/rancher/k3s/server/tls/etcd/server-ca.crt
    - /var/lib/rancher/k3s/server/tls/etcd/client.crt
    - /var/lib/rancher/k3s/server/tls/etcd/client.key
  dataDir: /var/lib/rancher/k3s/server/db/etcd
  securityContext: *nodeFiles
rke2:
  nodeSelector: *etcd
  user: 0
  files:
    - /var/lib/rancher/rke2/server/tls/etcd/server-ca.crt
    - /var/lib/rancher/rke2/server/tls/etcd/client.crt
    - /var/lib/rancher/rke2/server/tls/etcd/client.key
  dataDir: /var/lib/rancher/rke2/server/db/etcd
  securityContext: *nodeFiles
talos:
  nodeSelector: *controlPlane
  user: 60
  files:
    - /system/secrets/etcd/ca.crt
    - /system/secrets/etcd/admin.crt
    - /system/secrets/etcd/admin.key
  dataDir: /var/lib/etcd
  # The kubelet runs in a container without these paths, so it could not check their type.
  untypedPaths: true
openshift:
  nodeSelector: {node-role.kubernetes.io/master: ""}
  user: 0
  folders: [/etc/kubernetes/static-pod-resources/etcd-certs]
  dataDir: /var/lib/etcd
  securityContext: *nodeFiles
  securityContextConstraint: privileged
  note: |-
    OpenShift defragments etcd by itself, and ignores our lock. Switch that off:
      oc -n openshift-etcd-operator create configmap etcd-disable-defrag
kops:
  nodeSelector: *controlPlane
  user: 0
  files:
    - /srv/kubernetes/kube-apiserver/etcd-ca.crt
    - /srv/kubernetes/kube-apiserver/etcd-client.crt
    - /srv/kubernetes/kube-apiserver/etcd-client.key
  securityContext: {seLinuxOptions: *unconfined}
kubespray:
  nodeSelector: *controlPlane
  user: 0
  folders: [/etc/ssl/etcd/ssl]
  dataDir: /var/lib/etcd
  securityContext: *nodeFiles
  note: |-
    If etcd has hosts of its own, no pod runs there: use the timer in examples/systemd on them.
k0s:
  refusal: >-
    k0s controllers usually run no pods, and each etcd member listens only on its own loopback
    address. Install the timer in examples/systemd, with local.conf, on every controller.
microk8s:
  refusal: >-
    MicroK8s keeps its data in dqlite, which needs no defragmenting. It has etcd only with
    ha-cluster disabled, on one machine. There, install the timer in examples/systemd, with
    ETCD_DEFRAG_MIN_AVAILABLE=0 in /etc/default/etcd-defrag.
