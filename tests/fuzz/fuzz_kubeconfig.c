/* The input is one mapping with the fields of a cluster and of a user. No plugin is run. */
#include "kube/kubeconfig.h"
#include "util/yaml.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfg_kubeconfig config = { 0 };
    struct defrag_error err;
    cJSON *documents = NULL;

    dfg_yaml_read(&documents, (const char *)data, size, "file", &err);

    cJSON *fields = cJSON_GetArrayItem(documents, 0);
    struct dfg_kube_entry entry = { fields, "file" };
    /* These would have us open whichever file the fuzzer spells. */
    bool names_files = dfg_get(fields, "certificate-authority") ||
                       dfg_get(fields, "client-certificate") || dfg_get(fields, "client-key");
    if (!names_files && dfg_kubeconfig_apply(&config, &entry, &entry, &err) == DEFRAG_OK &&
        config.authorization && (!config.endpoint.tls || strpbrk(config.authorization, "\r\n")))
        abort();
    dfg_kubeconfig_release(&config);
    cJSON_Delete(documents);
    return 0;
}
