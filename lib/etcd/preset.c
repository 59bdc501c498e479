#include "etcd/preset.h"

#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOPBACK "https://127.0.0.1:2379"
#define OPENSHIFT_CA "configmaps/etcd-all-bundles/server-ca-bundle.crt"
#define OPENSHIFT_PEER "secrets/etcd-all-certs/etcd-peer-*"

/* A '*' stands for a node's name. The rows of one name are tried in turn. */
static const struct layout {
    const char *name, *endpoints, *folder, *ca, *cert, *key;
} layouts[] = {
    { "kubeadm", LOOPBACK ",https://[::1]:2379", "/etc/kubernetes/pki", "etcd/ca.crt",
      "etcd/healthcheck-client.crt", "etcd/healthcheck-client.key" },
    { "kubeadm", LOOPBACK ",https://[::1]:2379", "/etc/kubernetes/pki", "etcd/ca.crt",
      "apiserver-etcd-client.crt", "apiserver-etcd-client.key" },
    { "k3s", LOOPBACK, "/var/lib/rancher/k3s/server/tls/etcd", "server-ca.crt", "client.crt",
      "client.key" },
    { "rke2", LOOPBACK, "/var/lib/rancher/rke2/server/tls/etcd", "server-ca.crt", "client.crt",
      "client.key" },
    { "k0s", LOOPBACK, "/var/lib/k0s/pki", "etcd/ca.crt", "apiserver-etcd-client.crt",
      "apiserver-etcd-client.key" },
    { "microk8s", "https://127.0.0.1:12379", "/var/snap/microk8s/current/certs", "ca.crt",
      "server.crt", "server.key" },
    { "talos", LOOPBACK, "/system/secrets/etcd", "ca.crt", "admin.crt", "admin.key" },
    { "openshift", LOOPBACK, "/etc/kubernetes/static-pod-certs", OPENSHIFT_CA,
      OPENSHIFT_PEER ".crt", OPENSHIFT_PEER ".key" },
    { "openshift", LOOPBACK, "/etc/kubernetes/static-pod-resources/etcd-certs", OPENSHIFT_CA,
      OPENSHIFT_PEER ".crt", OPENSHIFT_PEER ".key" },
    { "kops", "https://127.0.0.1:4001", "/srv/kubernetes/kube-apiserver", "etcd-ca.crt",
      "etcd-client.crt", "etcd-client.key" },
    { "kops", "https://127.0.0.1:4001", "/etc/kubernetes/pki/kube-apiserver", "etcd-ca.crt",
      "etcd-client.crt", "etcd-client.key" },
    { "kubespray", LOOPBACK, "/etc/ssl/etcd/ssl", "ca.pem", "admin-*.pem", "admin-*-key.pem" },
    { "kubespray", LOOPBACK, "/etc/ssl/etcd/ssl", "ca.pem", "node-*.pem", "node-*-key.pem" },
};

static void fill(char out[PATH_MAX], const char *root, const char *folder, const char *pattern,
                 const char *node)
{
    int before = (int)strcspn(pattern, "*");

    snprintf(out, PATH_MAX, "%s%s/%.*s%s%s", root, folder, before, pattern,
             pattern[before] ? node : "", pattern[before] ? pattern + before + 1 : "");
}

/* Any node's certificate is as good a client as this one's, and a pod may not know its node. */
static void find_node(char *node, size_t size, const char *root, const struct layout *layout)
{
    const char *star = strchr(layout->key, '*');
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(node, size, "NODE");
    fill(pattern, root, layout->folder, layout->key, "*");
    if (!star || glob(pattern, 0, NULL, &found) != 0)
        return;

    size_t before = strlen(pattern) - strlen(star);
    size_t length = strlen(found.gl_pathv[0]);
    if (length >= strlen(pattern))
        snprintf(node, size, "%.*s", (int)(length - before - strlen(star + 1)),
                 found.gl_pathv[0] + before);
    globfree(&found);
}

enum presence { ABSENT, HIDDEN, PRESENT };

static enum presence locate(struct dfg_preset *out, const char *root, const struct layout *layout)
{
    char node[256];

    find_node(node, sizeof(node), root, layout);
    out->name = layout->name;
    out->endpoints = layout->endpoints;
    fill(out->ca, root, layout->folder, layout->ca, node);
    fill(out->cert, root, layout->folder, layout->cert, node);
    fill(out->key, root, layout->folder, layout->key, node);
    if (access(out->ca, F_OK) == 0 && access(out->cert, F_OK) == 0 && access(out->key, F_OK) == 0)
        return PRESENT;
    return errno == EACCES ? HIDDEN : ABSENT;
}

/* Returns the first row of this name that is most nearly there. */
static const struct layout *best_row(enum presence *presence, struct dfg_preset *scratch,
                                     const char *name, const char *root)
{
    const struct layout *best = NULL;

    for (size_t i = 0; i < DFG_COUNT(layouts); i++) {
        if (strcmp(layouts[i].name, name) != 0)
            continue;

        enum presence found = locate(scratch, root, &layouts[i]);
        if (!best || found > *presence) {
            best = &layouts[i];
            *presence = found;
        }
    }
    return best;
}

/* A folder that we may not enter counts, so that the error names the real cause. */
static enum defrag_code detect(const char **name, struct dfg_preset *scratch, const char *root,
                               struct defrag_error *err)
{
    const char *hidden = NULL;

    for (size_t i = 0; i < DFG_COUNT(layouts); i++) {
        enum presence presence = locate(scratch, root, &layouts[i]);

        if (presence == HIDDEN && !hidden)
            hidden = layouts[i].name;
        if (presence != PRESENT)
            continue;
        if (*name && strcmp(*name, layouts[i].name) != 0) {
            dfg_fail(err, DEFRAG_EINVAL, "this machine has the files of both %s and %s", *name,
                     layouts[i].name);
            return dfg_hint(err, "Choose with --preset=%s or --preset=%s.", *name, layouts[i].name);
        }
        *name = layouts[i].name;
    }
    if (!*name)
        *name = hidden;
    return DEFRAG_OK;
}

enum defrag_code dfg_preset_find(struct dfg_preset *out, const char *name, const char *root,
                                 struct defrag_error *err)
{
    enum presence presence = ABSENT;
    struct stat info;

    if (root && (stat(root, &info) != 0 || !S_ISDIR(info.st_mode)))
        return dfg_fail(err, DEFRAG_EINVAL, "--host-root: %s is not a folder that we can see",
                        root);
    root = root ? root : "";
    if (!name && detect(&name, out, root, err) != DEFRAG_OK)
        return err->code;
    out->name = NULL;
    if (name)
        locate(out, root, best_row(&presence, out, name, root));
    return DEFRAG_OK;
}
