#include "resources/manifest.h"
#include "resources/status.h"
#include "util/yaml.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfg_manifest manifest;
    struct defrag_error err;

    if (dfg_manifest_parse(&manifest, (const char *)data, size, "file", NULL, &err) != DEFRAG_OK) {
        if (strncmp(err.message, "file", 4) != 0)
            abort();
    } else {
        struct dfg_policy_past past = dfg_spec_policy_past(manifest.object, 1800000000);

        if (manifest.spec.is_policy) {
            dfg_policy_decide(&manifest.spec.policy, &past, NULL, 1800000000);
            dfg_policy_rest_ends(&manifest.spec.policy, &past, false);
        }
        free(dfg_yaml_write(manifest.object));
    }
    dfg_manifest_release(&manifest);
    return 0;
}
