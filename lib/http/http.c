/* Runs transfers on a libcurl multi handle, and collects their replies. */
#include "http/http.h"

#include "http/fault.h"
#include "http/request.h"
#include "http/resolver.h"
#include "util/pool.h"
#include "util/system.h"
#include "util/text.h"

#include <netinet/in.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Initialises libcurl, and checks its version and features. */

static struct defrag_error start_result;

const char *defrag_curl_version(void)
{
    return curl_version_info(CURLVERSION_NOW)->version;
}

/* A libcurl with several TLS libraries lists them all, with those not in use in parentheses. */
static bool uses_openssl(const char *libraries, unsigned major)
{
    char wanted[32];

    dfg_format(wanted, sizeof(wanted), "OpenSSL/%u.", major);

    const char *found = strstr(libraries, wanted);
    return found && (found == libraries || found[-1] == ' ');
}

enum defrag_code dfg_libcurl_check(const curl_version_info_data *loaded, unsigned openssl_major,
                                   struct defrag_error *err)
{
    const char *tls = loaded->ssl_version ? loaded->ssl_version : "no TLS library";

    if (loaded->version_num < DFG_MIN_LIBCURL)
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s is too old", loaded->version);
    else if (!uses_openssl(tls, openssl_major))
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s was built with %s", loaded->version, tls);
    else if (!(loaded->features & CURL_VERSION_HTTP2))
        dfg_fail(err, DEFRAG_EFAILED, "libcurl %s was built without HTTP/2", loaded->version);
    else
        return DEFRAG_OK;
    return dfg_hint(err, "Install libcurl 7.80 or later, built with OpenSSL %u and HTTP/2.",
                    openssl_major);
}

static void start_once(void)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (code != CURLE_OK)
        dfg_fail(&start_result, DEFRAG_EFAILED, "libcurl cannot start: %s",
                 curl_easy_strerror(code));
    else
        dfg_libcurl_check(curl_version_info(CURLVERSION_NOW),
                          (unsigned)(OpenSSL_version_num() >> 28), &start_result);
}

enum defrag_code dfg_libcurl_start(struct defrag_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_once);
    if (start_result.code != DEFRAG_OK)
        *err = start_result;
    return start_result.code;
}

#define MAX_HEADER_BYTES 65536
#define MAX_IDLE_CONNECTIONS 128L

struct dfg_http {
    CURLM *multi;
    struct dfg_resolver resolver;
};

struct dfg_http *dfg_http_new(void)
{
    struct dfg_http *http = calloc(1, sizeof(*http));
    struct defrag_error ignored;

    dfg_libcurl_start(&ignored); /* Each transfer reports a failure. */
    /* The default shrinks with the number of transfers, and closes what the next probe needs. */
    if (http && (http->multi = curl_multi_init()) &&
        curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, MAX_IDLE_CONNECTIONS) == CURLM_OK)
        return http;
    dfg_http_free(http);
    return NULL;
}

void dfg_http_free(struct dfg_http *http)
{
    if (!http)
        return;
    dfg_resolver_release(&http->resolver);
    curl_multi_cleanup(http->multi);
    free(http);
}

void dfg_http_count_for(struct dfg_http *http, struct dfg_task *task)
{
    http->resolver.task = task;
}

void dfg_mark_as_own(int socket)
{
    int class = DFG_OWN_DSCP << 2;

    setsockopt(socket, IPPROTO_IP, IP_TOS, &class, sizeof(class));
    setsockopt(socket, IPPROTO_IPV6, IPV6_TCLASS, &class, sizeof(class));
}

/* The unspecified address leads there too. */
static bool leads_to_loopback(const struct sockaddr *address)
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    const uint8_t *four = (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr;

    if (address->sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(six))
        four = six->s6_addr + 12;
    else if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six);
    return address->sa_family != AF_UNIX && (*four == IN_LOOPBACKNET || *four == 0);
}

static curl_socket_t open_socket(void *task, curlsocktype purpose, struct curl_sockaddr *address)
{
    int fd = task ? dfg_task_socket(task, address->family, address->socktype, address->protocol)
                  : socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);

    (void)purpose;
    if (fd >= 0 && leads_to_loopback(&address->addr))
        dfg_mark_as_own(fd);
    return fd;
}

static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
    struct dfg_job *job = context;
    struct dfg_transfer *transfer = &job->transfer;
    size_t size = unit * count;
    size_t needed = transfer->body_size + size;

    job->too_big = needed > job->max_reply;
    if (job->too_big)
        return 0;
    if (needed >= job->capacity) {
        size_t capacity = needed + needed / 2 + 1;
        char *larger = realloc(transfer->body, capacity);

        if (!larger)
            return 0;
        transfer->body = larger;
        job->capacity = capacity;
    }
    memcpy(transfer->body + transfer->body_size, data, size);
    transfer->body_size = needed;
    transfer->body[needed] = '\0';
    return size;
}

/* Keeps the header lines. curl_easy_header() would need libcurl 7.83, and we support 7.80. */
static size_t on_header(char *data, size_t unit, size_t count, void *context)
{
    struct dfg_job *job = context;
    size_t size = unit * count;

    job->header_bytes += size;
    char *line = job->header_bytes > MAX_HEADER_BYTES ? NULL : strndup(data, size);
    struct curl_slist *headers =
        line ? curl_slist_append(job->reply_headers, dfg_trim(line)) : NULL;
    free(line);
    if (!headers)
        return 0;
    job->reply_headers = headers;
    curl_easy_getinfo(job->easy, CURLINFO_RESPONSE_CODE, &job->transfer.status);
    return size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl fixes the signature. */
static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port)
{
    struct dfg_job *job = context;

    (void)remote, (void)local, (void)remote_port, (void)local_port;
    job->transfer.sent = true;
    return CURL_PREREQFUNC_OK;
}

static bool attach_callbacks(struct dfg_job *job)
{
    return DFG_SET(job, CURLOPT_PRIVATE, job) && DFG_SET(job, CURLOPT_ERRORBUFFER, job->error) &&
           DFG_SET(job, CURLOPT_WRITEFUNCTION, on_body) && DFG_SET(job, CURLOPT_WRITEDATA, job) &&
           DFG_SET(job, CURLOPT_HEADERFUNCTION, on_header) &&
           DFG_SET(job, CURLOPT_HEADERDATA, job) &&
           DFG_SET(job, CURLOPT_PREREQFUNCTION, on_connected) &&
           DFG_SET(job, CURLOPT_PREREQDATA, job) && dfg_resolver_intercept(job) &&
           DFG_SET(job, CURLOPT_OPENSOCKETFUNCTION, open_socket) &&
           DFG_SET(job, CURLOPT_OPENSOCKETDATA, job->resolver->task);
}

static bool start_libcurl(struct dfg_job *job)
{
    struct defrag_error err;

    if (dfg_libcurl_start(&err) == DEFRAG_OK)
        return true;
    dfg_format(job->error, sizeof(job->error), "%s", err.message);
    return false;
}

struct dfg_transfer *dfg_http_start(struct dfg_http *http, const struct dfg_http_request *request)
{
    struct dfg_job *job = calloc(1, sizeof(*job));

    if (!job)
        return NULL;
    job->multi = http->multi;
    job->resolver = &http->resolver;
    job->server = request->server;
    job->dial_timeout_ms = request->dial_timeout_ms;
    job->timeout_ms = request->timeout_ms;
    job->max_reply = request->max_reply;
    job->started_ms = dfg_clock_ms();
    job->transfer.body = calloc(1, 1);
    job->easy = curl_easy_init();
    if (!job->transfer.body || !job->easy) {
        dfg_transfer_free(&job->transfer);
        return NULL;
    }
    if (!start_libcurl(job) || !attach_callbacks(job) || !dfg_job_configure(job, request) ||
        curl_multi_add_handle(job->multi, job->easy) != CURLM_OK)
        dfg_job_finish(job, CURLE_BAD_FUNCTION_ARGUMENT);
    return &job->transfer;
}

void dfg_http_wait(struct dfg_http *http, int64_t timeout_ms)
{
    int count = 0;

    timeout_ms = dfg_resolver_timeout(&http->resolver, timeout_ms);
    /* A transfer that was just added has a timer at zero, so this returns at once for it. */
    curl_multi_poll(http->multi, NULL, 0,
                    timeout_ms < 0      ? 0
                    : timeout_ms > 1000 ? 1000
                                        : (int)timeout_ms,
                    NULL);
    curl_multi_perform(http->multi, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(http->multi, &count));) {
        char *pointer = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &pointer);

        struct dfg_job *job = (struct dfg_job *)pointer;
        if (job->needs_lookup && !job->transfer.sent)
            dfg_resolver_hold(&http->resolver, job);
        else
            dfg_job_finish(job, message->data.result);
    }
    dfg_resolver_advance(&http->resolver);
}

const char *dfg_transfer_header(const struct dfg_transfer *transfer, const char *name)
{
    const struct dfg_job *job = (const struct dfg_job *)transfer;
    size_t length = strlen(name);

    for (const struct curl_slist *line = job->reply_headers; line; line = line->next)
        if (strncasecmp(line->data, name, length) == 0 && line->data[length] == ':')
            return line->data + length + 1 + strspn(line->data + length + 1, " \t");
    return NULL;
}

void dfg_transfer_consume(struct dfg_transfer *transfer, size_t size)
{
    transfer->body_size -= size;
    memmove(transfer->body, transfer->body + size, transfer->body_size + 1);
}

void dfg_transfer_free(struct dfg_transfer *transfer)
{
    struct dfg_job *job = (struct dfg_job *)transfer;

    if (!job)
        return;
    dfg_resolver_forget(job->resolver, job);
    if (job->easy)
        curl_multi_remove_handle(job->multi, job->easy);
    curl_easy_cleanup(job->easy);
    curl_share_cleanup(job->own_pool);
    curl_slist_free_all(job->request_headers);
    curl_slist_free_all(job->connect_to);
    curl_slist_free_all(job->addresses);
    curl_slist_free_all(job->reply_headers);
    free(transfer->body);
    free(job);
}

char *dfg_http_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    char *copy = escaped ? strdup(escaped) : NULL;

    curl_free(escaped);
    return copy;
}

void dfg_http_unescape(char *text)
{
    char *plain = curl_easy_unescape(NULL, text, 0, NULL);

    if (plain)
        memcpy(text, plain, strlen(plain) + 1);
    curl_free(plain);
}
