/* Reads options from the ETCD_DEFRAG_* and ETCDCTL_* variables. */
#include "options/environment.h"

#include "options/table.h"

#include <ctype.h>
#include <stdlib.h>

static const struct dfg_ignored_variable ignored[] = {
    { "ETCDCTL_CA_FILE", "ETCDCTL_CACERT", "cacert" },
    { "ETCDCTL_CERT_FILE", "ETCDCTL_CERT", "cert" },
    { "ETCDCTL_KEY_FILE", "ETCDCTL_KEY", "key" },
    { "ETCDCTL_ENDPOINT", "ETCDCTL_ENDPOINTS", "endpoints" },
    { "ETCDCTL_PEERS", "ETCDCTL_ENDPOINTS", "endpoints" },
    { "ETCDCTL_USERNAME", "ETCDCTL_USER", "user" },
    { "ETCDCTL_DISCOVERY_SRV", NULL, "discovery-srv" },
    { "ETCD_DEFRAG_DISCOVERY_SRV", NULL, "discovery-srv" },
};

static unsigned find_ignored_variables(void)
{
    unsigned found = 0;

    for (size_t i = 0; i < DFG_COUNT(ignored); i++) {
        const char *value = getenv(ignored[i].name);

        if (value && *value)
            found |= 1U << i;
    }
    return found;
}

static enum defrag_code read_variable(struct defrag_options *options,
                                      const struct dfg_option *option, const char *prefix,
                                      enum dfg_source source, struct defrag_error *err)
{
    char name[64];

    dfg_format(name, sizeof(name), "%s%s", prefix, option->info.name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));

    const char *value = getenv(name);
    if (!value || !*value || options->source[dfg_option_index(option)] >= source)
        return DEFRAG_OK;
    if (option->traits & DFG_TRAIT_FLAG_ONLY)
        return dfg_fail(err, DEFRAG_EINVAL, "%s is set, but only the flag --%s may ask for that",
                        name, option->info.name);
    return dfg_option_store(options, option, value, source, name, err);
}

static bool is_threshold(const struct dfg_option *option)
{
    return option->type == DFG_OPTION_SIZE || option->type == DFG_OPTION_PERCENT;
}

/* A rule flag overrides its own variable, and also the variables that it conflicts with. */
static bool overruled(const struct defrag_options *options, const struct dfg_option *option)
{
    if (!(option->traits & DFG_TRAIT_RULE))
        return false;
    if ((dfg_option_is_flag(options, "all") && options->sweep.rule.all) ||
        dfg_option_is_flag(options, "defrag-rule") || dfg_option_is_flag(options, "filename"))
        return true;
    return !is_threshold(option) && (dfg_option_is_flag(options, "free-space-above") ||
                                     dfg_option_is_flag(options, "quota-usage-above") ||
                                     dfg_option_is_flag(options, "min-reclaim"));
}

/* A preset names a cluster. The shell's ETCDCTL_* variables may belong to a different one. */
static bool follows_etcdctl(const struct defrag_options *options, const struct dfg_option *option)
{
    return (option->traits & DFG_TRAIT_ETCDCTL) &&
           !(options->connection.preset && (option->traits & DFG_TRAIT_CLUSTER));
}

/* These count only where nothing else says where the cluster is, so they are read last. */
static enum defrag_code read_discovery(struct defrag_options *options,
                                       const struct dfg_option *option, struct defrag_error *err)
{
    if (options->connection.endpoints || options->connection.preset || options->kube.cluster_name)
        return DEFRAG_OK;
    if (read_variable(options, option, "ETCD_DEFRAG_", DFG_FROM_VARIABLE, err) != DEFRAG_OK)
        return err->code;
    return read_variable(options, option, "ETCDCTL_", DFG_FROM_ETCDCTL, err);
}

enum defrag_code defrag_options_read_environment(struct defrag_options *options,
                                                 struct defrag_error *err)
{
    const struct dfg_option *discovery = dfg_option_find("discovery-srv");

    for (size_t i = 0; i < dfg_option_count; i++) {
        const struct dfg_option *option = &dfg_option_table[i];

        if (option != discovery && !overruled(options, option) &&
            read_variable(options, option, "ETCD_DEFRAG_", DFG_FROM_VARIABLE, err) != DEFRAG_OK)
            return err->code;
    }
    for (size_t i = 0; i < dfg_option_count; i++) {
        const struct dfg_option *option = &dfg_option_table[i];

        if (option != discovery && follows_etcdctl(options, option) &&
            read_variable(options, option, "ETCDCTL_", DFG_FROM_ETCDCTL, err) != DEFRAG_OK)
            return err->code;
    }
    options->ignored_variables = find_ignored_variables();
    return read_discovery(options, discovery, err);
}

const struct dfg_ignored_variable *dfg_ignored_variable_at(const struct defrag_options *options,
                                                           size_t index)
{
    /* With a preset, the replacements would be ignored too. */
    for (size_t i = 0; i < DFG_COUNT(ignored) && !options->connection.preset; i++)
        if ((options->ignored_variables & 1U << i) &&
            dfg_option_source(options, ignored[i].option) == DFG_DEFAULT && index-- == 0)
            return &ignored[i];
    return NULL;
}
