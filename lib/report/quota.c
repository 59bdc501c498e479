/* Picks a higher quota, and words the setting for each preset's platform. */
#include "report/quota.h"

#include "util/error.h"
#include "util/units.h"

#include <string.h>

#define LARGEST_RECOMMENDED (8 * DFG_GIB)
#define ROOMY_SHARE 0.7

/* The setting is `before`, the quota in that unit, and `after`. */
struct platform {
    const char *preset, *where, *before, *after;
    int64_t unit;
};

static const struct platform platforms[] = {
    { "kubeadm",
      "On each control-plane node in turn, add to etcd's command in "
      "/etc/kubernetes/manifests/etcd.yaml",
      "- --quota-backend-bytes=", "", 1 },
    { "k3s", "On each server in turn, add to /etc/rancher/k3s/config.yaml, and restart k3s",
      "etcd-arg: [quota-backend-bytes=", "]", 1 },
    { "rke2",
      "On each server in turn, add to /etc/rancher/rke2/config.yaml, and restart rke2-server",
      "etcd-arg: [quota-backend-bytes=", "]", 1 },
    { "k0s",
      "On each controller in turn, add to spec.storage.etcd.extraArgs in /etc/k0s/k0s.yaml, and "
      "restart k0s",
      "quota-backend-bytes: \"", "\"", 1 },
    { "microk8s", "Add to /var/snap/microk8s/current/args/etcd, and restart MicroK8s",
      "--quota-backend-bytes=", "", 1 },
    { "talos",
      "On each control-plane node in turn, add to cluster.etcd.extraArgs in the machine "
      "configuration, and reboot",
      "quota-backend-bytes: \"", "\"", 1 },
    { "openshift",
      "OpenShift takes 8 to 32 GiB where its feature EtcdBackendQuota is on, but only while the "
      "cluster is writable",
      "oc patch etcd/cluster --type=merge -p '{\"spec\": {\"backendQuotaGiB\": ", "}}'", DFG_GIB },
    { "kops",
      "Add to spec.etcdClusters[].manager.env with `kops edit cluster`, then update the cluster "
      "and roll its control plane",
      "- {name: ETCD_QUOTA_BACKEND_BYTES, value: \"", "\"}", 1 },
    { "kubespray",
      "On each etcd node in turn, set in /etc/etcd.env, and restart etcd (Kubespray's "
      "etcd_quota_backend_bytes makes it last)",
      "ETCD_QUOTA_BACKEND_BYTES=", "", 1 },
};

static const struct platform *platform_of(const char *preset)
{
    static const struct platform plain = { NULL, "Restart each member in turn with",
                                           "--quota-backend-bytes=", "", 1 };

    for (size_t i = 0; preset && i < DFG_COUNT(platforms); i++)
        if (strcmp(platforms[i].preset, preset) == 0)
            return &platforms[i];
    return &plain;
}

int64_t dfg_roomy_quota(int64_t size, double threshold)
{
    double share = threshold < ROOMY_SHARE ? threshold : ROOMY_SHARE;
    int64_t quota = DFG_MIB;

    while ((double)quota * share < (double)size && quota <= INT64_MAX / 2)
        quota *= 2;
    return quota;
}

void dfg_hint_at_setting_quota(struct defrag_error *why, const char *preset, int64_t quota)
{
    const struct platform *platform = platform_of(preset);

    dfg_hint(why, "%s:", platform->where);
    dfg_hint(why, "  %s%lld%s", platform->before, (long long)((quota - 1) / platform->unit + 1),
             platform->after);
    if (quota > LARGEST_RECOMMENDED)
        dfg_hint(why,
                 "That is more than the %s that etcd recommends, so check the members' memory.",
                 DFG_SIZE(LARGEST_RECOMMENDED));
}
