/* Looks up etcd's two client services side by side, and makes endpoints of their records. */
#include "etcd/srv.h"

#include "etcd/srv_lookup.h"
#include "util/clock.h"

#define POLL_MS 2

struct service {
    const char *prefix, *scheme;
    bool allowed;
    char name[640];
    char outsider[DFG_URL_SIZE]; /* The last record that led out of the domain. */
    struct dfg_srv_lookup *lookup;
};

enum { WITH_TLS, CLEARTEXT, SERVICES };

static const struct dfg_srv_records *records_of(const struct service *service)
{
    static const struct dfg_srv_records none_yet = { .problem = "DNS gave no answer" };
    const struct dfg_srv_records *records = dfg_srv_lookup_result(service->lookup);

    return records ? records : &none_yet;
}

static bool start(struct service *service, const struct dfg_connection_settings *settings)
{
    const char *suffix = settings->discovery_srv_name;

    dfg_format(service->name, sizeof(service->name), "%s%s%s._tcp.%s", service->prefix,
               suffix ? "-" : "", suffix ? suffix : "", settings->discovery_srv);
    service->lookup = dfg_srv_lookup_start(service->name);
    return service->lookup != NULL;
}

/* Returns false if the caller has asked us to stop. */
static bool await(const struct service *service, int64_t deadline, const struct dfg_caller *caller)
{
    while (!dfg_srv_lookup_result(service->lookup) && dfg_clock_ms() < deadline)
        if (!dfg_pause(POLL_MS, caller->cancel, DFG_CANCEL_GRACEFUL))
            return false;
    return true;
}

static void add_endpoints(struct dfg_connection *connection, struct service *service,
                          const struct dfg_caller *caller)
{
    const struct dfg_srv_records *records = records_of(service);

    for (size_t i = 0; i < records->count; i++) {
        struct dfg_endpoint *endpoint = &connection->endpoints[connection->count];
        struct defrag_error err;
        char url[DFG_URL_SIZE];

        dfg_format(url, sizeof(url), "%s://%s:%d", service->scheme, records->list[i].host,
                   records->list[i].port);
        dfg_emit(caller, DEFRAG_EVENT_DETAIL, NULL, "%s leads to %s", service->name, url);
        if (dfg_endpoint_parse(endpoint, url, true, &err) != DEFRAG_OK)
            continue;
        if (dfg_connection_is_in_domain(connection, endpoint)) {
            connection->count++;
        } else {
            dfg_format(service->outsider, sizeof(service->outsider), "%s", url);
            dfg_emit(caller, DEFRAG_EVENT_STEP, NULL, "not following %s: it is outside %s", url,
                     connection->password_domain);
        }
    }
}

static enum defrag_code fail_without_endpoints(const struct service services[SERVICES],
                                               struct defrag_error *err)
{
    const struct service *cleartext = &services[CLEARTEXT];

    dfg_fail(err, DEFRAG_EFAILED, "--discovery-srv found no endpoint");
    if (services[WITH_TLS].outsider[0]) {
        dfg_append(err->message, sizeof(err->message), " within the domain: %s leads to %s",
                   services[WITH_TLS].name, services[WITH_TLS].outsider);
        return dfg_hint(err, DFG_OUTSIDE_DOMAIN);
    }
    for (const struct service *each = services; each < services + SERVICES; each++) {
        const char *problem = records_of(each)->problem;

        dfg_append(err->message, sizeof(err->message), "%s %s: %s", each == services ? ":" : ";",
                   each->name,
                   problem         ? problem
                   : each->allowed ? "its records name no usable host"
                                   : "its records are for cleartext, and were not followed");
    }
    if (!cleartext->allowed && records_of(cleartext)->count > 0)
        return dfg_hint(err, "If this cluster has no TLS, leave out the TLS flags and give "
                             "--insecure-discovery. A password then travels in cleartext.");
    return dfg_hint(err, "Check the domain, --discovery-srv-name and /etc/resolv.conf, or give "
                         "--endpoints instead.");
}

static enum defrag_code discover(struct dfg_connection *connection,
                                 struct service services[SERVICES],
                                 const struct dfg_connection_settings *settings,
                                 const struct dfg_caller *caller, struct defrag_error *err)
{
    int64_t deadline = dfg_clock_ms() + (settings->dial_timeout < settings->command_timeout
                                             ? settings->dial_timeout
                                             : settings->command_timeout);

    if (!start(&services[WITH_TLS], settings) || !start(&services[CLEARTEXT], settings))
        return dfg_fail_memory(err);
    for (struct service *each = services; each < services + SERVICES; each++) {
        /* Records that we may not follow matter only to explain why there is no endpoint. */
        if (!each->allowed && connection->count > 0)
            continue;
        if (!await(each, deadline, caller))
            return dfg_fail(err, DEFRAG_ECANCELLED, "stopped while looking up %s", each->name);
        if (each->allowed)
            add_endpoints(connection, each, caller);
    }
    return connection->count > 0 ? DEFRAG_OK : fail_without_endpoints(services, err);
}

enum defrag_code dfg_srv_discover(enum dfg_reason *reason, struct dfg_connection *connection,
                                  const struct dfg_connection_settings *settings,
                                  const struct dfg_caller *caller, struct defrag_error *err)
{
    struct service services[SERVICES] = {
        [WITH_TLS] = { .prefix = "_etcd-client-ssl", .scheme = "https", .allowed = true },
        [CLEARTEXT] = { .prefix = "_etcd-client",
                        .scheme = "http",
                        .allowed = connection->discovery == DFG_DISCOVER_ANY },
    };

    if (connection->discovery == DFG_NO_DISCOVERY)
        return DEFRAG_OK;

    enum defrag_code code = discover(connection, services, settings, caller, err);
    if (code != DEFRAG_OK)
        *reason = code == DEFRAG_ECANCELLED ? DFG_CANCELLED
                  : code == DEFRAG_ENOMEM   ? DFG_OUT_OF_MEMORY
                                            : DFG_UNREACHABLE_CLUSTER;
    dfg_srv_lookup_free(services[WITH_TLS].lookup);
    dfg_srv_lookup_free(services[CLEARTEXT].lookup);
    return code;
}
