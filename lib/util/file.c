/* Reads a whole file up to a limit, and keeps secrets out of its errors. */
#include "util/file.h"

#include "util/error.h"
#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Such a "path" may be a private key, in PEM or in base64 of that, and must not be shown. */
static bool is_content(const char *path)
{
    return strchr(path, '\n') || strstr(path, "-----BEGIN") || dfg_starts_with(path, "LS0tLS1");
}

static enum defrag_code fail_read(const char *path, const char *what, struct defrag_error *err)
{
    int cause = errno;

    if (is_content(path))
        return dfg_fail(err, DEFRAG_EINVAL, "%s takes the path of a file, not what is in it", what);
    dfg_fail(err, DEFRAG_EINVAL, "%s: cannot read %s: %s", what, path, strerror(cause));
    if (cause == EACCES)
        dfg_hint(err, "Run as a user who may read it, for example with sudo.");
    return DEFRAG_EINVAL;
}

enum defrag_code dfg_read_file(char **out, size_t *size, const char *path, size_t limit,
                               const char *what, struct defrag_error *err)
{
    FILE *file = fopen(path, "re");

    *out = NULL;
    if (!file)
        return fail_read(path, what, err);

    /* One large buffer, as realloc() would leave copies of a key behind. Unused pages are free. */
    char *text = malloc(limit + 1);
    size_t length = text ? fread(text, 1, limit + 1, file) : 0;
    enum defrag_code code = DEFRAG_OK;

    if (text && ferror(file))
        code = fail_read(path, what, err);
    else if (length > limit)
        code = dfg_fail(err, DEFRAG_EINVAL, "%s: %s is larger than %s", what, path,
                        DFG_SIZE((int64_t)limit));
    else if (!text || !(*out = calloc(1, length + 1)))
        code = dfg_fail_memory(err);
    else
        memcpy(*out, text, length);
    if (size)
        *size = length;
    if (text)
        explicit_bzero(text, length);
    free(text);
    fclose(file);
    return code;
}
