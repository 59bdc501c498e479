/* Finds endpoints in a domain's SRV records (RFC 2782), by way of the system's resolver. */
#include "etcd/srv.h"

#include "util/system.h"
#include "util/text.h"

#include <netdb.h>
#include <resolv.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Asks the system's resolver for SRV records, and reads its answer (RFC 1035 and RFC 2782). */

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* Offsets of fields: in the header, after a record's name, and in an SRV record's data. */
enum { QUESTION_COUNT = 4, ANSWER_COUNT = 6 };
enum { RECORD_TYPE = 0, RECORD_LENGTH = 8 };
enum { SRV_PORT = 4, SRV_TARGET = 6 };

struct dfg_srv_lookup {
    char name[NS_MAXDNAME];
    unsigned char message[NS_MAXMSG];
    struct dfg_srv_records records; /* The thread's until done. */
    atomic_bool done;
    atomic_int users;
};

static int read16(const unsigned char *at)
{
    return at[0] << 8 | at[1];
}

/* Skips a target that is no host name, such as ".", which says that there is no such service. */
static void add_record(struct dfg_srv_records *out, const unsigned char *message,
                       const unsigned char *end, const unsigned char *data)
{
    struct dfg_srv_record record = { .port = read16(data + SRV_PORT) };

    if (dn_expand(message, end, data + SRV_TARGET, record.host, sizeof(record.host)) > 0 &&
        record.host[0] && !record.host[strspn(record.host, HOST_CHARACTERS)] && record.port > 0 &&
        out->count < DFG_COUNT(out->list))
        out->list[out->count++] = record;
}

/* Returns the fixed fields that follow the name at `at`, or NULL if they are not all there. */
static const unsigned char *skip_name(const unsigned char *at, const unsigned char *end, int fixed)
{
    int length = dn_skipname(at, end);

    return length < 0 || end - at - length < fixed ? NULL : at + length;
}

static bool read_message(struct dfg_srv_records *out, const unsigned char *message,
                         const unsigned char *end)
{
    const unsigned char *at = message + NS_HFIXEDSZ;

    for (int left = read16(message + QUESTION_COUNT); left > 0; left--) {
        if (!(at = skip_name(at, end, NS_QFIXEDSZ)))
            return false;
        at += NS_QFIXEDSZ;
    }
    for (int left = read16(message + ANSWER_COUNT); left > 0; left--) {
        if (!(at = skip_name(at, end, NS_RRFIXEDSZ)))
            return false;

        const unsigned char *data = at + NS_RRFIXEDSZ;
        int length = read16(at + RECORD_LENGTH);
        if (end - data < length)
            return false;
        if (read16(at + RECORD_TYPE) == ns_t_srv && length > SRV_TARGET)
            add_record(out, message, end, data);
        at = data + length;
    }
    return true;
}

void dfg_srv_answer_read(struct dfg_srv_records *out, const unsigned char *message, size_t size)
{
    *out = (struct dfg_srv_records){ 0 };
    if (size < NS_HFIXEDSZ || size > NS_MAXMSG || !read_message(out, message, message + size))
        *out = (struct dfg_srv_records){ .problem = "the answer is malformed" };
    else if (out->count == 0)
        out->problem = "no record names a host and a port";
}

static void resolve(struct dfg_srv_lookup *lookup)
{
    int size = res_search(lookup->name, ns_c_in, ns_t_srv, lookup->message, NS_MAXMSG);

    if (size >= 0)
        dfg_srv_answer_read(&lookup->records, lookup->message, (size_t)size);
    else
        lookup->records.problem = h_errno == HOST_NOT_FOUND || h_errno == NO_DATA
                                      ? "there is no such record"
                                      : "the name server failed";
}

/* Never waits. A lookup that still runs frees itself when it ends. Accepts NULL. */
static void srv_lookup_free(struct dfg_srv_lookup *lookup)
{
    if (lookup && atomic_fetch_sub(&lookup->users, 1) == 1)
        free(lookup);
}

static void *run_lookup(void *context)
{
    struct dfg_srv_lookup *lookup = context;

    resolve(lookup);
    atomic_store(&lookup->done, true);
    srv_lookup_free(lookup);
    return NULL;
}

/* Returns NULL when out of memory or threads. */
static struct dfg_srv_lookup *srv_lookup_start(const char *name)
{
    struct dfg_srv_lookup *lookup = calloc(1, sizeof(*lookup));

    if (!lookup)
        return NULL;
    dfg_format(lookup->name, sizeof(lookup->name), "%s", name);
    atomic_init(&lookup->users, 2);
    if (dfg_start_detached(run_lookup, lookup))
        return lookup;
    free(lookup);
    return NULL;
}

/* Returns NULL while the lookup runs. */
static const struct dfg_srv_records *srv_lookup_result(struct dfg_srv_lookup *lookup)
{
    return atomic_load(&lookup->done) ? &lookup->records : NULL;
}

/* Looks up etcd's two client services side by side, and makes endpoints of their records. */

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
    const struct dfg_srv_records *records = srv_lookup_result(service->lookup);

    return records ? records : &none_yet;
}

static bool start(struct service *service, const struct dfg_connection_settings *settings)
{
    const char *suffix = settings->discovery_srv_name;

    dfg_format(service->name, sizeof(service->name), "%s%s%s._tcp.%s", service->prefix,
               suffix ? "-" : "", suffix ? suffix : "", settings->discovery_srv);
    service->lookup = srv_lookup_start(service->name);
    return service->lookup != NULL;
}

/* Returns false if the caller has asked us to stop. */
static bool await(const struct service *service, int64_t deadline, const struct dfg_caller *caller)
{
    while (!srv_lookup_result(service->lookup) && dfg_clock_ms() < deadline)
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
    srv_lookup_free(services[WITH_TLS].lookup);
    srv_lookup_free(services[CLEARTEXT].lookup);
    return code;
}
