/* One entry for each value of --preset. The Helm chart's files/presets.yaml mounts these paths. */
#include "etcd/preset_table.h"

#include "util/text.h"

#define IPV4 "https://127.0.0.1:2379"
#define IPV6 "https://[::1]:2379"

#define OPENSHIFT_POD "/etc/kubernetes/static-pod-certs"
#define OPENSHIFT_NODE "/etc/kubernetes/static-pod-resources/etcd-certs"
#define OPENSHIFT_CA "configmaps/etcd-all-bundles/server-ca-bundle.crt"
#define OPENSHIFT_CA_BEFORE_4_17 "configmaps/etcd-serving-ca/ca-bundle.crt"
#define OPENSHIFT_CERT "secrets/etcd-all-certs/etcd-peer-*.crt"
#define OPENSHIFT_KEY "secrets/etcd-all-certs/etcd-peer-*.key"

/* clang-format off */
const struct dfg_distribution dfg_distributions[] = {
    {
        .name = "kubeadm",
        .urls = { { IPV4, NULL }, { IPV6, NULL } },
        .layouts = {
            { "/etc/kubernetes/pki", "etcd/ca.crt",
              "etcd/healthcheck-client.crt", "etcd/healthcheck-client.key" },
            { "/etc/kubernetes/pki", "etcd/ca.crt",
              "apiserver-etcd-client.crt", "apiserver-etcd-client.key" },
        },
        .data_dir = "/var/lib/etcd",
    },
    {
        .name = "k3s",
        .urls = { { IPV4, "http://127.0.0.1:2381" }, { IPV6, "http://[::1]:2381" } },
        .layouts = {
            { "/var/lib/rancher/k3s/server/tls/etcd", "server-ca.crt", "client.crt", "client.key" },
        },
        .data_dir = "/var/lib/rancher/k3s/server/db/etcd",
        .if_nothing_answers =
            "k3s has etcd only if it was started with --cluster-init or joined such a server. Its "
            "default store is SQLite. If it does have etcd, check that k3s is running.",
    },
    {
        .name = "rke2",
        .urls = { { IPV4, "http://127.0.0.1:2381" }, { IPV6, "http://[::1]:2381" } },
        .layouts = {
            { "/var/lib/rancher/rke2/server/tls/etcd", "server-ca.crt", "client.crt", "client.key" },
        },
        .data_dir = "/var/lib/rancher/rke2/server/db/etcd",
    },
    {
        .name = "k0s",
        .urls = { { IPV4, NULL } },
        .layouts = {
            { "/var/lib/k0s/pki", "etcd/ca.crt",
              "apiserver-etcd-client.crt", "apiserver-etcd-client.key" },
        },
        .data_dir = "/var/lib/k0s/etcd",
    },
    {
        .name = "microk8s",
        .urls = { { "https://127.0.0.1:12379", NULL } },
        .layouts = { { "/var/snap/microk8s/current/certs", "ca.crt", "server.crt", "server.key" } },
        .data_dir = "/var/snap/microk8s/common/var/run/etcd",
        .if_nothing_answers =
            "MicroK8s usually has no etcd: it keeps its data in dqlite, unless ha-cluster is "
            "disabled. If that is so here, check that MicroK8s is running.",
    },
    {
        .name = "talos",
        .urls = { { IPV4, "https://127.0.0.1:2383" } },
        .layouts = { { "/system/secrets/etcd", "ca.crt", "admin.crt", "admin.key" } },
        .data_dir = "/var/lib/etcd",
        .metrics_port = 2383,
        .if_unreadable = "Talos lets only user 60 read them. Give the pod `runAsUser: 60`.",
    },
    {
        .name = "openshift",
        .urls = { { IPV4, "https://127.0.0.1:2381" } },
        .layouts = {
            { OPENSHIFT_POD, OPENSHIFT_CA, OPENSHIFT_CERT, OPENSHIFT_KEY },
            { OPENSHIFT_NODE, OPENSHIFT_CA, OPENSHIFT_CERT, OPENSHIFT_KEY },
            { OPENSHIFT_POD, OPENSHIFT_CA_BEFORE_4_17, OPENSHIFT_CERT, OPENSHIFT_KEY },
            { OPENSHIFT_NODE, OPENSHIFT_CA_BEFORE_4_17, OPENSHIFT_CERT, OPENSHIFT_KEY },
        },
        .data_dir = "/var/lib/etcd",
        .metrics_port = 2381,
        .note = "OpenShift also defragments by itself and ignores our lock, unless the ConfigMap "
                "openshift-etcd-operator/etcd-disable-defrag exists",
    },
    {
        .name = "kops",
        .urls = { { "https://127.0.0.1:4001", NULL } },
        .layouts = {
            { "/srv/kubernetes/kube-apiserver", "etcd-ca.crt",
              "etcd-client.crt", "etcd-client.key" },
            { "/etc/kubernetes/pki/kube-apiserver", "etcd-ca.crt",
              "etcd-client.crt", "etcd-client.key" },
        },
        .data_dir = NULL, /* On a volume whose mount point differs from node to node. */
        .peer_port = 2380,
        .server_name = "127.0.0.1",
        .if_member_unreachable =
            "If it is down, bring it back. If not: kOps' names resolve only inside etcd-manager, so "
            "give every control-plane node's address, as in --preset=kops "
            "--endpoints=10.0.0.1:4001,10.0.0.2:4001,10.0.0.3:4001, or use --local on each node.",
    },
    {
        .name = "kubespray",
        .urls = { { IPV4, NULL } },
        .layouts = {
            { "/etc/ssl/etcd/ssl", "ca.pem", "admin-*.pem", "admin-*-key.pem" },
            { "/etc/ssl/etcd/ssl", "ca.pem", "node-*.pem", "node-*-key.pem" },
        },
        .data_dir = "/var/lib/etcd",
    },
};
/* clang-format on */

const size_t dfg_distribution_count = DFG_COUNT(dfg_distributions);
