/* Reads one key of a Secret or a ConfigMap, if that object allows it. */
#include "kube/resources/reference.h"

#include "kube/client/names.h"
#include "report/suggest.h"
#include "util/base64.h"
#include "util/error.h"
#include "util/json_path.h"

#include <string.h>

/* The cluster Secrets that may refer to an object. Stored objects have it, so it stays. */
#define USED_BY "etcd-defrag/used-by"
#define SEPARATORS ", \t\r\n"

static const struct dfg_collection config_maps = { "/api/v1", "", "configmaps", "ConfigMap" };

struct reference {
    const struct dfg_collection *kind;
    const char *name, *key;
};

static bool parse(struct reference *out, char *text)
{
    char *name = strchr(text, '/');
    char *key = name ? strchr(name + 1, '/') : NULL;

    if (!key)
        return false;
    *name++ = *key++ = '\0';
    *out = (struct reference){ NULL, name, key };
    if (strcmp(text, "secret") == 0)
        out->kind = &dfg_secrets;
    else if (strcmp(text, "configmap") == 0)
        out->kind = &config_maps;
    return out->kind && dfg_is_object_name(name) && *key && !strchr(key, '/');
}

static enum dfg_answer fetch(struct dfg_reference_reader *reader, const struct reference *reference,
                             struct defrag_error *err)
{
    struct dfg_ref ref = { reference->kind, reader->namespace_name, reference->name, NULL };

    if (reader->kind == ref.of && dfg_has_string(reader->object, "metadata.name", ref.name))
        return DFG_API_OK;

    enum dfg_answer answer = dfg_api_get(&reader->object, reader->api, &ref, err);
    if (answer == DFG_API_OK)
        reader->kind = ref.of;
    return answer;
}

static bool names_user(const char *list, const char *name)
{
    for (size_t length; (length = strcspn(list += strspn(list, SEPARATORS), SEPARATORS)) > 0;
         list += length)
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    return false;
}

/* Without this, whoever may create a Secret could use any other one, or have it sent to them. */
static bool has_opted_in(const struct dfg_reference_reader *reader,
                         const struct reference *reference, struct defrag_error *err)
{
    const cJSON *users = dfg_get_key(reader->object, "metadata.annotations", USED_BY);
    char annotation[sizeof(USED_BY "=") + sizeof(struct dfg_name)];

    if (names_user(dfg_as_string(users), reader->secret_name))
        return true;
    dfg_fail(err, DEFRAG_EFAILED, "%s %s does not list %s in its annotation " USED_BY,
             reference->kind->kind, reference->name, reader->secret_name);
    dfg_format(annotation, sizeof(annotation), USED_BY "=%s", reader->secret_name);
    if (users)
        dfg_hint(err, "Its owner can add that name there, after a comma.");
    else
        dfg_hint_command(err, "Its owner can allow that with:", "kubectl", "-n",
                         reader->namespace_name, "annotate", reference->kind->plural,
                         reference->name, annotation);
    return false;
}

void dfg_hint_at_grant(struct defrag_error *err, const char *namespace_name, const char *secret)
{
    dfg_hint(err, "With the Helm chart, add %s/%s to rbac.secrets.", namespace_name, secret);
}

static enum dfg_reason take_value(char **out, const cJSON *object,
                                  const struct reference *reference, struct defrag_error *err)
{
    const char *data = dfg_as_string(dfg_get_key(object, "data", reference->key));
    bool plain = reference->kind == &config_maps && *data;

    if (!*data)
        data = dfg_as_string(dfg_get_key(object, "binaryData", reference->key));
    if (!*data) {
        dfg_fail(err, DEFRAG_EFAILED, "%s %s has no %s", reference->kind->kind, reference->name,
                 reference->key);
        return DFG_INVALID_INPUT;
    }
    *out = plain ? strdup(data) : dfg_base64_decode(NULL, data);
    if (*out)
        return DFG_NO_REASON;
    dfg_fail(err, DEFRAG_EFAILED, "cannot decode %s of %s %s", reference->key,
             reference->kind->kind, reference->name);
    return DFG_INVALID_INPUT;
}

enum dfg_reason dfg_reference_read(char **out, struct dfg_reference_reader *reader, char *reference,
                                   struct defrag_error *err)
{
    struct reference parsed;

    /* The text is not quoted, since it may be a credential that was put under the wrong key. */
    if (!parse(&parsed, dfg_trim(reference))) {
        dfg_fail(err, DEFRAG_EFAILED,
                 "it must be secret/NAME/KEY or configmap/NAME/KEY, of the same namespace");
        return DFG_INVALID_INPUT;
    }

    /* An object, or its owner's consent, may still be on its way. That is no invalid input. */
    enum dfg_answer answer = fetch(reader, &parsed, err);
    if (answer == DFG_API_REFUSED && parsed.kind == &dfg_secrets)
        dfg_hint_at_grant(err, reader->namespace_name, parsed.name);
    if (answer != DFG_API_OK)
        return answer == DFG_API_REFUSED ? DFG_ACCESS_DENIED : DFG_UNREACHABLE_CLUSTER;
    if (!has_opted_in(reader, &parsed, err))
        return DFG_ACCESS_DENIED;
    return take_value(out, reader->object, &parsed, err);
}
