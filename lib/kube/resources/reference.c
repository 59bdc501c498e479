/* Reads one key of a Secret or a ConfigMap. */
#include "kube/resources/reference.h"

#include "kube/client/names.h"
#include "util/base64.h"
#include "util/error.h"
#include "util/json_path.h"

#include <string.h>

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

    /* An object that is missing may still be on its way, so that is no invalid input. */
    enum dfg_answer answer = fetch(reader, &parsed, err);
    if (answer != DFG_API_OK)
        return answer == DFG_API_REFUSED ? DFG_ACCESS_DENIED : DFG_UNREACHABLE_CLUSTER;
    return take_value(out, reader->object, &parsed, err);
}
