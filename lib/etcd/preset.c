/* Looks for each distribution's client certificate on this machine. */
#include "etcd/preset.h"

#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
