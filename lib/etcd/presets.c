/* Each distribution's paths, and the search for them and for its peers on this machine.
 * The Helm chart's files/presets.yaml mounts the same paths. */
#include "etcd/presets.h"

#include "util/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One entry for each value of --preset. The Helm chart's files/presets.yaml mounts these paths. */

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

/* Looks for each distribution's client certificate on this machine. */

enum presence { ABSENT, FORBIDDEN, PRESENT };

static void make_path(char out[PATH_MAX], const char *root, const char *folder, const char *pattern,
                      const char *node)
{
    int before = (int)strcspn(pattern, "*");

    snprintf(out, PATH_MAX, "%s%s/%.*s%s%s", root, folder, before, pattern,
             pattern[before] ? node : "", pattern[before] ? pattern + before + 1 : "");
}

/* Takes the first node that has a key here. Any node's certificate is good for a client, and a pod
 * may not know its node's name. */
static void find_node(char *node, size_t size, const char *root,
                      const struct dfg_certificate_layout *layout)
{
    const char *star = strchr(layout->key, '*');
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(node, size, "NODE");
    make_path(pattern, root, layout->folder, layout->key, "*");
    if (!star || glob(pattern, 0, NULL, &found) != 0)
        return;

    size_t before = strlen(pattern) - strlen(star);
    size_t length = strlen(found.gl_pathv[0]);
    if (length >= strlen(pattern))
        snprintf(node, size, "%.*s", (int)(length - before - strlen(star + 1)),
                 found.gl_pathv[0] + before);
    globfree(&found);
}

static enum presence try_layout(struct dfg_preset *out, const char *root,
                                const struct dfg_certificate_layout *layout)
{
    char node[256];

    find_node(node, sizeof(node), root, layout);
    make_path(out->ca, root, layout->folder, layout->ca, node);
    make_path(out->cert, root, layout->folder, layout->cert, node);
    make_path(out->key, root, layout->folder, layout->key, node);
    if (access(out->ca, F_OK) == 0 && access(out->cert, F_OK) == 0 && access(out->key, F_OK) == 0)
        return PRESENT;
    return errno == EACCES ? FORBIDDEN : ABSENT;
}

/* Takes the first layout whose files exist, else the first that we may not enter, else the first.
 */
static enum presence locate(struct dfg_preset *out, const char *root,
                            const struct dfg_distribution *distribution)
{
    const struct dfg_certificate_layout *layouts = distribution->layouts;
    const struct dfg_certificate_layout *forbidden = NULL;

    out->name = distribution->name;
    out->distribution = distribution;
    for (size_t i = 0; i < DFG_MAX_LAYOUTS && layouts[i].folder; i++) {
        enum presence presence = try_layout(out, root, &layouts[i]);

        if (presence == PRESENT)
            return PRESENT;
        if (presence == FORBIDDEN && !forbidden)
            forbidden = &layouts[i];
    }
    return try_layout(out, root, forbidden ? forbidden : &layouts[0]);
}

/* A folder that we may not enter counts too, so that the error names the real cause. */
static enum defrag_code detect(const char **name, const char *root, struct defrag_error *err)
{
    const char *forbidden = NULL;
    struct dfg_preset each;

    for (size_t i = 0; i < dfg_distribution_count; i++) {
        enum presence presence = locate(&each, root, &dfg_distributions[i]);

        if (presence == FORBIDDEN && !forbidden)
            forbidden = each.name;
        if (presence != PRESENT)
            continue;
        if (*name) {
            dfg_fail(err, DEFRAG_EINVAL, "this machine has the files of both %s and %s", *name,
                     each.name);
            return dfg_hint(err, "Choose with --preset=%s or --preset=%s.", *name, each.name);
        }
        *name = each.name;
    }
    if (!*name)
        *name = forbidden;
    return DEFRAG_OK;
}

enum defrag_code dfg_preset_find(struct dfg_preset *out, const char *name, const char *root,
                                 struct defrag_error *err)
{
    struct stat info;

    memset(out, 0, sizeof(*out));
    if (root && (stat(root, &info) != 0 || !S_ISDIR(info.st_mode)))
        return dfg_fail(err, DEFRAG_EINVAL, "--host-root: %s is not a folder that we can see",
                        root);
    root = root ? root : "";
    if (!name && detect(&name, root, err) != DEFRAG_OK)
        return err->code;
    for (size_t i = 0; name && i < dfg_distribution_count; i++)
        if (strcmp(dfg_distributions[i].name, name) == 0)
            locate(out, root, &dfg_distributions[i]);
    return DEFRAG_OK;
}

/* Reads the kernel's tables of TCP connections, as described in proc_net(5). */

#define DIGITS_IN_WORD 8

/* A row starts "0: 0100007F:A3B2 020200C0:094C 01": its number, the local end, the remote end and
 * the state. An address is one or four 32-bit words, each in the machine's byte order. */
static bool read_remote_host(char host[INET6_ADDRSTRLEN], const char *row, int family, int port)
{
    char address[33];
    char remote_port[5];
    char state[3];
    uint32_t words[4] = { 0 };

    if (sscanf(row, "%*s %*s %32[0-9A-F]:%4s %2s", address, remote_port, state) != 3 ||
        strtol(remote_port, NULL, 16) != port || strtol(state, NULL, 16) != TCP_ESTABLISHED)
        return false;
    for (size_t i = 0; i < strlen(address) / DIGITS_IN_WORD; i++) {
        char word[DIGITS_IN_WORD + 1] = "";

        memcpy(word, address + i * DIGITS_IN_WORD, DIGITS_IN_WORD);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return inet_ntop(family, words, host, INET6_ADDRSTRLEN) != NULL;
}

static void append_from(char *list, size_t size, int family, int peer_port, int client_port)
{
    bool ipv6 = family == AF_INET6;
    FILE *table = fopen(ipv6 ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
    char row[256];

    if (!table)
        return;
    while (fgets(row, sizeof(row), table)) {
        char host[INET6_ADDRSTRLEN];
        char entry[INET6_ADDRSTRLEN + 24];

        if (!read_remote_host(host, row, family, peer_port))
            continue;
        dfg_format(entry, sizeof(entry), ",https://%s%s%s:%d", ipv6 ? "[" : "", host,
                   ipv6 ? "]" : "", client_port);
        if (!strstr(list, entry) && strlen(list) + strlen(entry) < size)
            dfg_append(list, size, "%s", entry);
    }
    fclose(table);
}

void dfg_preset_append_peers(char *list, size_t size, int peer_port, int client_port)
{
    append_from(list, size, AF_INET, peer_port, client_port);
    append_from(list, size, AF_INET6, peer_port, client_port);
}
