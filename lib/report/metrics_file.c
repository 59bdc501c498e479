/* --metrics-file, for node_exporter's textfile collector. */
#include "report/metrics_file.h"

#include "report/metrics_text.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_SIZE (1 << 20)

static enum defrag_code fail_to_write(const char *path, struct defrag_error *err)
{
    dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s: %s", path, strerror(errno));
    return dfg_hint(err, "The file is replaced as a whole, so its directory must be writable.");
}

/* *out is NULL if there is no file yet. Refuses what a rename would destroy: a device, a link, or
 * a file that somebody else wrote. */
static enum defrag_code read_old_file(char **out, const char *path, struct defrag_error *err)
{
    struct stat status;

    *out = NULL;
    if (lstat(path, &status) != 0)
        return errno == ENOENT && *path ? DEFRAG_OK : fail_to_write(path, err);
    if (!S_ISREG(status.st_mode)) {
        dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s is not a regular file", path);
    } else {
        enum defrag_code rc = dfg_read_file(out, NULL, path, MAX_FILE_SIZE, "--metrics-file", err);
        if (rc != DEFRAG_OK || status.st_size == 0 || strstr(*out, "# TYPE etcd_defrag_"))
            return rc;
        free(*out);
        *out = NULL;
        dfg_fail(err, DEFRAG_EINVAL, "--metrics-file %s holds something else than our metrics",
                 path);
    }
    return dfg_hint(err, "Name a file of its own, such as etcd-defrag.prom in the collector's "
                         "directory.");
}

/* The name does not end in .prom, so the collector never reads half a file. */
static int create_beside(char temporary[PATH_MAX], const char *path)
{
    if (snprintf(temporary, PATH_MAX, "%s.XXXXXX", path) < PATH_MAX)
        return mkostemp(temporary, O_CLOEXEC);
    errno = ENAMETOOLONG;
    return -1;
}

static enum defrag_code replace_file(const char *path, const char *text, struct defrag_error *err)
{
    char temporary[PATH_MAX];
    enum defrag_code rc = DEFRAG_OK;
    int fd = create_beside(temporary, path);

    if (fd < 0)
        return fail_to_write(path, err);
    /* The collector runs as another user. */
    if (dprintf(fd, "%s", text) < 0 || fchmod(fd, 0644) != 0 || fsync(fd) != 0 ||
        rename(temporary, path) != 0) {
        rc = fail_to_write(path, err);
        unlink(temporary);
    }
    close(fd);
    return rc;
}

enum defrag_code dfg_metrics_check_file(const char *path, struct defrag_error *err)
{
    char temporary[PATH_MAX];
    char *old;

    enum defrag_code rc = read_old_file(&old, path, err);
    if (rc != DEFRAG_OK)
        return rc;
    free(old);
    int fd = create_beside(temporary, path);
    if (fd < 0)
        return fail_to_write(path, err);
    close(fd);
    unlink(temporary);
    return DEFRAG_OK;
}

/* Two files in one directory must not hold the same series. The cluster's ID would not do as the
 * label, because a run that reaches no member does not learn it. */
static void name_after_file(char out[DFG_NAME_SIZE], const char *path)
{
    dfg_format(out, DFG_NAME_SIZE, "%s", basename(path));
    char *suffix = strrchr(out, '.');
    if (suffix && strcmp(suffix, ".prom") == 0)
        *suffix = '\0';
}

enum defrag_code dfg_metrics_write_file(const char *path, const char *cluster_name,
                                        const struct defrag_report *report,
                                        struct defrag_error *err)
{
    struct dfg_cluster_metrics cluster;
    char file_name[DFG_NAME_SIZE];
    char *old = NULL, *text = NULL;

    name_after_file(file_name, path);
    if (!dfg_cluster_metrics_init(&cluster, NULL, cluster_name ? cluster_name : file_name))
        return dfg_fail_memory(err);
    enum defrag_code rc = read_old_file(&old, path, err);
    if (rc != DEFRAG_OK)
        goto cleanup;
    if (old)
        dfg_metrics_read_back(&cluster, old);
    dfg_cluster_metrics_update(&cluster, report);
    text = dfg_metrics_text(&cluster, 1);
    rc = text ? replace_file(path, text, err) : dfg_fail_memory(err);
cleanup:
    free(text);
    free(old);
    dfg_cluster_metrics_release(&cluster);
    return rc;
}
