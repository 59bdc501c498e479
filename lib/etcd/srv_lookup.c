/* Asks the system's resolver for SRV records, and reads its answer (RFC 1035 and RFC 2782). */
#include "etcd/srv_lookup.h"

#include "util/text.h"
#include "util/thread.h"

#include <netdb.h>
#include <resolv.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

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

static void *run_lookup(void *context)
{
    struct dfg_srv_lookup *lookup = context;

    resolve(lookup);
    atomic_store(&lookup->done, true);
    dfg_srv_lookup_free(lookup);
    return NULL;
}

struct dfg_srv_lookup *dfg_srv_lookup_start(const char *name)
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

const struct dfg_srv_records *dfg_srv_lookup_result(struct dfg_srv_lookup *lookup)
{
    return atomic_load(&lookup->done) ? &lookup->records : NULL;
}

void dfg_srv_lookup_free(struct dfg_srv_lookup *lookup)
{
    if (lookup && atomic_fetch_sub(&lookup->users, 1) == 1)
        free(lookup);
}
