/* status -A and status -l: lists the clusters, probes them, and says where to start. */
#include "commands/fleet_probe.h"
#include "http/libcurl.h"
#include "kube/client/names.h"
#include "report/suggest.h"

#include <stdlib.h>

static enum defrag_code check_options(const struct defrag_options *options,
                                      struct defrag_error *err)
{
    if (dfg_options_check_fleet(options, err) != DEFRAG_OK)
        return err->code;
    if (dfg_options_name_a_cluster(options))
        dfg_emit(&options->caller, DEFRAG_EVENT_WARNING, NULL,
                 "the variables that give endpoints or credentials are not used with -A or -l; "
                 "unset them before you run a command with --cluster-name");
    return DEFRAG_OK;
}

static enum defrag_code list_clusters(struct dfg_cluster_names *out, struct dfg_login *login,
                                      const struct defrag_options *options,
                                      struct defrag_error *err)
{
    const char *namespace_name =
        dfg_fleet_spans_namespaces(options) ? NULL : login->config.namespace_name;
    struct dfg_api api;

    dfg_api_init(&api, login, &options->caller, options->connection.dial_timeout);

    enum defrag_code code =
        dfg_list_clusters(out, &api, namespace_name, dfg_fleet_selector(options), err);
    dfg_api_release(&api);
    return code;
}

static void say_there_is_none(struct defrag_error *result, const char *namespace_name,
                              const struct defrag_options *options)
{
    const char *selector = dfg_fleet_selector(options);

    dfg_format(result->message, sizeof(result->message), "no cluster%s%s was found in %s%s",
               selector ? " with the labels " : "", selector ? selector : "",
               dfg_fleet_spans_namespaces(options) ? "any namespace" : "namespace ",
               dfg_fleet_spans_namespaces(options) ? "" : namespace_name);
    dfg_hint(result, "A cluster is an EtcdCluster, or a Secret labelled %s=true.",
             DFG_CLUSTER_LABEL);
}

static enum defrag_code suggest_status(struct defrag_fleet *fleet, const struct defrag_cluster *row,
                                       const struct defrag_options *options)
{
    struct defrag_options *own = dfg_options_for_cluster(options, row->namespace_name, row->name);

    if (!own)
        return dfg_fail_memory(&fleet->result);
    dfg_hint(&fleet->result, "Start at the top. This says what that cluster needs:");
    dfg_suggest(&fleet->result, own, "status");
    defrag_options_free(own);
    return fleet->result.code;
}

static enum defrag_code survey(struct defrag_fleet *fleet, struct dfg_cluster_names *names,
                               struct dfg_login *login, const struct defrag_options *options)
{
    struct defrag_error *result = &fleet->result;

    if (list_clusters(names, login, options, result) != DEFRAG_OK)
        return result->code;
    if (!(fleet->entries = calloc(names->count + 1, sizeof(*fleet->entries))))
        return dfg_fail_memory(result);
    fleet->count = names->count;
    if (dfg_probe_fleet(fleet->entries, names, login, options, result) != DEFRAG_OK) {
        dfg_fleet_clear(fleet); /* Some rows could pass for all. */
        return result->code;
    }
    *result = (struct defrag_error){ 0 };
    dfg_fleet_sort(fleet);
    if (fleet->count == 0) {
        say_there_is_none(result, login->config.namespace_name, options);
        return DEFRAG_OK;
    }
    dfg_fleet_conclude(fleet);

    const struct defrag_cluster *worst = &fleet->entries[0].row;
    return worst->next == DEFRAG_NEXT_NOTHING ? result->code
                                              : suggest_status(fleet, worst, options);
}

enum defrag_code defrag_fleet_status(struct defrag_fleet **fleet,
                                     const struct defrag_options *options, struct defrag_error *err)
{
    struct dfg_cluster_names names = { 0 };
    struct dfg_login *login = NULL;

    if (!(*fleet = calloc(1, sizeof(**fleet))))
        return dfg_fail_memory(err);

    struct defrag_error *result = &(*fleet)->result;
    if (check_options(options, result) == DEFRAG_OK && dfg_libcurl_start(result) == DEFRAG_OK &&
        dfg_login_new(&login, &options->kube, result) == DEFRAG_OK)
        survey(*fleet, &names, login, options);
    dfg_cluster_names_release(&names);
    dfg_login_free(login);
    *err = *result;
    return err->code;
}
