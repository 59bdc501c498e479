/* Warns of etcdctl's v2 variables, which we do not read, and names the one to use instead. */
#include "report/ignored_variables.h"

#include <stdlib.h>

static const struct {
    const char *name, *replacement, *option;
} ignored[] = {
    { "ETCDCTL_CA_FILE", "ETCDCTL_CACERT", "cacert" },
    { "ETCDCTL_CERT_FILE", "ETCDCTL_CERT", "cert" },
    { "ETCDCTL_KEY_FILE", "ETCDCTL_KEY", "key" },
    { "ETCDCTL_ENDPOINT", "ETCDCTL_ENDPOINTS", "endpoints" },
    { "ETCDCTL_PEERS", "ETCDCTL_ENDPOINTS", "endpoints" },
    { "ETCDCTL_USERNAME", "ETCDCTL_USER", "user" },
};

unsigned dfg_find_ignored_variables(void)
{
    unsigned found = 0;

    for (size_t i = 0; i < DFG_COUNT(ignored); i++) {
        const char *value = getenv(ignored[i].name);

        if (value && *value)
            found |= 1U << i;
    }
    return found;
}

void dfg_warn_of_ignored_variables(struct defrag_report *report,
                                   const struct defrag_options *options)
{
    /* With a preset, the replacements do not count either. */
    if (options->connection.preset)
        return;
    for (size_t i = 0; i < DFG_COUNT(ignored); i++)
        if ((options->ignored_variables & 1U << i) &&
            dfg_option_source(options, ignored[i].option) == DFG_DEFAULT)
            dfg_report_warn(
                report, &options->caller,
                "%s is ignored, as it belongs to etcdctl's v2 API; set %s or --%s instead",
                ignored[i].name, ignored[i].replacement, ignored[i].option);
}
