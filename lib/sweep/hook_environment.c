/* Builds a hook's environment: describes the member, and leaves out the passwords. */
#include "sweep/hook_environment.h"

#include "util/endpoint.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ADDED 8
#define VARIABLE_SIZE (DFG_URL_SIZE + 32)
/* A shorter password, such as "etcd", turns up by chance in values like PATH. */
#define DISTINCTIVE_LENGTH 8
#define BEFORE_FIELD ":= \t\n\"'"
#define AFTER_FIELD "@&#;, \t\r\n\"'"

struct added {
    char lines[MAX_ADDED][VARIABLE_SIZE];
    size_t count;
};

#define ADD(added, ...) dfg_format((added)->lines[(added)->count++], VARIABLE_SIZE, __VA_ARGS__)

static void add_host(struct added *added, const char *url)
{
    struct dfg_endpoint endpoint;
    struct defrag_error unused;
    const char *host = "";

    if (dfg_endpoint_parse(&endpoint, url, false, &unused) == DEFRAG_OK && !*endpoint.socket)
        host = endpoint.host + (*endpoint.host == '[');
    ADD(added, "DEFRAG_MEMBER_HOST=%.*s", (int)strcspn(host, "]"), host);
}

static int64_t zero_if_unknown(int64_t number)
{
    return number == DEFRAG_UNKNOWN ? 0 : number;
}

static void describe_call(struct added *added, const struct defrag_hook_call *call)
{
    static const char *const outcomes[] = {
        [DEFRAG_HOOK_UNTOUCHED] = "untouched",
        [DEFRAG_HOOK_DEFRAGMENTED] = "defragmented",
        [DEFRAG_HOOK_FAILED] = "failed",
        [DEFRAG_HOOK_UNKNOWN] = "unknown",
    };
    const struct defrag_member *member = call->member;

    ADD(added, "DEFRAG_CLUSTER_ID=%" PRIx64, call->cluster_id);
    ADD(added, "DEFRAG_MEMBER_NAME=%s", member->name);
    ADD(added, "DEFRAG_MEMBER_ID=%" PRIx64, member->id);
    ADD(added, "DEFRAG_MEMBER_URL=%s", member->url);
    add_host(added, member->url);
    ADD(added, "DEFRAG_EXPECTED_PAUSE_MS=%" PRId64, zero_if_unknown(member->forecast_ms));
    ADD(added, "DEFRAG_DISK_NEEDED_BYTES=%" PRId64, zero_if_unknown(member->disk_needed));
    if (call->outcome != DEFRAG_HOOK_PENDING)
        ADD(added, "DEFRAG_OUTCOME=%s", outcomes[call->outcome]);
}

/* Whether we set this variable ourselves, or read a login from it. */
static bool is_reserved(const char *line)
{
    static const char *const prefixes[] = {
        "DEFRAG_CLUSTER_ID=",        "DEFRAG_MEMBER_",   "DEFRAG_EXPECTED_PAUSE_MS=",
        "DEFRAG_DISK_NEEDED_BYTES=", "DEFRAG_OUTCOME=",  "ETCD_DEFRAG_USER",
        "ETCD_DEFRAG_PASSWORD",      "ETCDCTL_PASSWORD", "ETCDCTL_USER",
    };

    for (size_t i = 0; i < DFG_COUNT(prefixes); i++)
        if (dfg_starts_with(line, prefixes[i]))
            return true;
    return false;
}

static bool is_proxy_with_login(const char *line, const char *value)
{
    const char *suffix = strcasestr(line, "_proxy=");

    return suffix && suffix < value && strchr(value, '@');
}

/* The length of the byte at the start of text as a URL may write it, or 0 if another is there. */
static size_t match_encoded(const char *text, char byte)
{
    char escape[4];

    snprintf(escape, sizeof(escape), "%%%02x", (unsigned char)byte);
    if (strncasecmp(text, escape, strlen(escape)) == 0)
        return strlen(escape);
    return *text == byte || (*text == '+' && byte == ' ');
}

/* Returns what follows the password if text starts with it, plain or percent-encoded. */
static const char *skip_password(const char *text, const char *password)
{
    if (dfg_starts_with(text, password))
        return text + strlen(password);
    for (size_t length; *password; password++, text += length)
        if (!(length = match_encoded(text, *password)))
            return NULL;
    return text;
}

/* As in ETCD_ROOT_PASSWORD, from which a pod's arguments may take --password. A short one counts
 * only as a whole field, as in "https://root:pw@host", "?password=pw&x=y" or "--password pw". */
static bool holds_password(const char *value, const char *password)
{
    if (!password || !*password)
        return false;
    for (const char *at = value; *at; at++) {
        const char *after = skip_password(at, password);

        if (after && strlen(password) >= DISTINCTIVE_LENGTH)
            return true;
        if (after && (at == value || strchr(BEFORE_FIELD, at[-1])) &&
            (!*after || strchr(AFTER_FIELD, *after)))
            return true;
    }
    return false;
}

static bool is_passed_on(const char *line, const char *password)
{
    const char *equals = strchr(line, '=');

    return equals && !is_reserved(line) && !is_proxy_with_login(line, equals + 1) &&
           !holds_password(equals + 1, password);
}

char **dfg_hook_environment(const struct defrag_hook_call *call, const char *password)
{
    size_t inherited = 0;
    size_t count = 0;

    while (environ && environ[inherited])
        inherited++;

    /* One block holds the vector, and after it the text of the variables that we add. */
    size_t slots = inherited + MAX_ADDED + 1;
    char **vector = calloc(1, slots * sizeof(*vector) + sizeof(struct added));
    if (!vector)
        return NULL;

    struct added *added = (struct added *)(vector + slots);
    describe_call(added, call);
    for (size_t i = 0; i < added->count; i++)
        vector[count++] = added->lines[i];
    for (size_t i = 0; i < inherited; i++)
        if (is_passed_on(environ[i], password))
            vector[count++] = environ[i];
    return vector;
}
