/* Finds a time zone by name, and keeps it for all the policies that name it. */
#include "util/zone.h"

#include "util/error.h"
#include "util/file.h"
#include "util/units.h"

#include <ctype.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAME 64
#define MAX_FILE (256 * DFG_KIB)

struct known_zone {
    struct known_zone *next;
    struct dfg_zone *zone;
    char name[MAX_NAME + 1];
};

/* Each part of a zone's name starts with a capital. That keeps out "..", "/etc" and "localtime". */
static bool is_zone_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        bool starts_part = at == name || at[-1] == '/';

        if (starts_part ? !isupper((unsigned char)*at)
                        : !isalnum((unsigned char)*at) && !strchr("/_+-", *at))
            return false;
    }
    return *name && strlen(name) <= MAX_NAME;
}

/* The machine's zones come first, because they are updated when a country changes its rules. */
static struct dfg_zone *load(const char *name)
{
    const char *folder = secure_getenv("TZDIR");
    struct dfg_zone *zone = NULL;
    struct defrag_error unused;
    char path[PATH_MAX];
    char *data = NULL;
    size_t size = 0;

    snprintf(path, sizeof(path), "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
    if (dfg_read_file(&data, &size, path, MAX_FILE, name, &unused) == DEFRAG_OK)
        zone = dfg_zone_parse((const unsigned char *)data, size);
    free(data);
    for (const struct dfg_zone_file *file = dfg_builtin_zones; !zone && file && file->name; file++)
        if (strcmp(file->name, name) == 0)
            zone = dfg_zone_parse(file->data, file->size);
    return zone;
}

static const struct dfg_zone *find_or_load(struct known_zone **list, const char *name)
{
    for (const struct known_zone *known = *list; known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return known->zone;

    struct known_zone *added = calloc(1, sizeof(*added));
    if (!added || !(added->zone = load(name))) {
        free(added);
        return NULL;
    }
    snprintf(added->name, sizeof(added->name), "%s", name);
    added->next = *list;
    *list = added;
    return added->zone;
}

enum defrag_code dfg_zone_find(const struct dfg_zone **out, const char *name,
                               struct defrag_error *err)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct known_zone *list;

    *out = NULL;
    if (strcmp(name, "UTC") == 0 || strcmp(name, "Etc/UTC") == 0)
        return DEFRAG_OK;
    pthread_mutex_lock(&mutex);
    *out = is_zone_name(name) ? find_or_load(&list, name) : NULL;
    pthread_mutex_unlock(&mutex);
    if (*out)
        return DEFRAG_OK;
    return dfg_fail(err, DEFRAG_EINVAL,
                    "unknown time zone \"%.100s\": expected a name from this machine's tz "
                    "database, such as Europe/Berlin",
                    name);
}
