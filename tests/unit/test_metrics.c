#include "http/metrics_server.h"
#include "reconcile/cluster.h"
#include "report/metrics.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#define assert_has(text, part) assert_non_null(strstr(text, part))
#define assert_lacks(text, part) assert_null(strstr(text, part))

static _Atomic int skipped_seconds;

/* Stands in for the C library's, so that a minute can pass at once. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int rc = (int)syscall(SYS_clock_gettime, clock, now);

    now->tv_sec += skipped_seconds;
    return rc;
}

/* One member that grew by a byte, and one that never answered. */
static struct defrag_report *ended_run(enum defrag_code code, int64_t now)
{
    static struct defrag_report report;
    struct dfg_member *grown = &report.cluster.members[0], *down = &report.cluster.members[1];

    report.result.code = code;
    report.reason = code == DEFRAG_OK ? DFG_COMPLETE : DFG_CLUSTER_NOT_HEALTHY;
    report.started_at = now - 7;
    report.completed_at = now;
    report.cluster.count = 2;
    dfg_member_init(grown, 1);
    dfg_member_init(down, 2);
    dfg_format(grown->name, sizeof(grown->name), "a\"b\\c");
    dfg_format(down->name, sizeof(down->name), "down");
    grown->quota = DFG_NO_QUOTA;
    grown->seen = (struct dfg_member_status){ .answered = true, .db_size = 101, .in_use = 90 };
    grown->record = (struct dfg_record){ DEFRAG_DEFRAGMENTED, DFG_DUE_ALL, .size_before = 100,
                                         .size_after = 101, .pause_ms = 1005 };
    return &report;
}

static char *text_after(const struct defrag_report *report, const char *name, const char *earlier)
{
    struct dfg_cluster_metrics cluster;

    assert_true(dfg_cluster_metrics_init(&cluster, NULL, name));
    dfg_metrics_read_back(&cluster, earlier);
    dfg_cluster_metrics_update(&cluster, report);
    char *text = dfg_metrics_text(&cluster, 1);
    dfg_cluster_metrics_release(&cluster);
    return text;
}

static void test_only_what_was_measured(void **state)
{
    struct defrag_report *report = ended_run(DEFRAG_OK, 1000);
    char *text = text_after(report, "x\n\xff", "");

    (void)state;
#define GROWN "{etcd_cluster=\"x??\",member=\"a\\\"b\\\\c\"}"
    assert_has(text, "\netcd_defrag_member_pause_seconds" GROWN " 1.005\n");
    assert_has(text, "\netcd_defrag_member_reclaimed_bytes" GROWN " -1\n");
    assert_has(text, "\netcd_defrag_member_db_size_bytes" GROWN " 101\n");
    assert_has(text, "\netcd_defrag_last_run_duration_seconds{etcd_cluster=\"x??\"} 7\n");
    assert_has(text, "member=\"down\",outcome=\"Pending\"");
    assert_lacks(text, "member=\"down\"}");
    assert_lacks(text, "\netcd_defrag_member_quota_bytes");
    free(text);

    report->cluster.members[0].record.size_after = DFG_UNKNOWN;
    text = text_after(report, "x", "");
    assert_lacks(text, "\netcd_defrag_member_db_size");
    assert_lacks(text, "\netcd_defrag_member_reclaimed");
    free(text);
}

static void test_what_outlives_a_run(void **state)
{
    static const struct {
        const char *cluster;
        enum defrag_code code;
        int last_success, deferrals; /* Run n ends at second 1000 + n. */
    } runs[] = {
        { "a", DEFRAG_EDEFERRED, 0, 1 },    { "a", DEFRAG_OK, 1001, 0 },
        { "a", DEFRAG_EDEFERRED, 1001, 1 }, { "a", DEFRAG_EDEFERRED, 1001, 2 },
        { "a", DEFRAG_ENOSPACE, 1001, 0 },  { "a", DEFRAG_ECANCELLED, 1001, 0 },
        { "b", DEFRAG_EFAILED, 0, 0 },
    };
    char *text = strdup("");

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(runs); i++) {
        char *earlier = text, line[128];
        text = text_after(ended_run(runs[i].code, 1000 + (int64_t)i), runs[i].cluster, earlier);
        free(earlier);
        snprintf(line, sizeof(line), "deferrals{etcd_cluster=\"%s\"} %d\n", runs[i].cluster,
                 runs[i].deferrals);
        assert_has(text, line);
        snprintf(line, sizeof(line), "success_timestamp_seconds{etcd_cluster=\"a\"} %d\n",
                 runs[i].last_success);
        if (runs[i].last_success)
            assert_has(text, line);
        else
            assert_lacks(text, "\netcd_defrag_last_success");
    }
    free(text);
}

/* The port stays ours, yet a socket with SO_REUSEADDR can listen on it. */
static int reserve_port(int *port)
{
    struct sockaddr_in place = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(place);
    int fd = socket(AF_INET, SOCK_STREAM, 0), yes = 1;

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    assert_int_equal(bind(fd, (struct sockaddr *)&place, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&place, &size), 0);
    *port = ntohs(place.sin_port);
    return fd;
}

static long get(char body[16384], int port, const char *path)
{
    FILE *out = fmemopen(body, 16384, "w");
    CURL *curl = curl_easy_init();
    char url[64];
    long status = 0;

    snprintf(url, sizeof(url), "http://127.0.0.1:%d%s", port, path);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
    assert_int_equal(curl_easy_perform(curl), CURLE_OK);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    fclose(out);
    return status;
}

static struct dfg_object finished_run(const char *namespace_name, char *cluster, int64_t at)
{
    return (struct dfg_object){
        .ref.namespace_name = namespace_name,
        .cluster = cluster,
        .run = { .finished = true, .complete = true, .completed_at = at },
    };
}

static void serve_runs(struct dfg_served *served, struct dfg_object *runs, size_t count)
{
    dfg_served_begin(served);
    for (size_t i = 0; i < count; i++)
        dfg_served_add(served, &runs[i]);
    dfg_served_end(served);
}

static void test_server(void **state)
{
    struct dfg_served served = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    struct dfg_metrics_server *server = NULL, *second = NULL;
    char c[] = "c", gone[] = "gone", unseen[] = "never-seen";
    struct dfg_object runs[] = { finished_run("n", c, 500), finished_run("m", c, 400),
                                 finished_run("n", gone, 0), finished_run("n", unseen, 0) };
    struct defrag_error err;
    char address[32], body[16384];
    int port, reservation = reserve_port(&port);

    (void)state;
    snprintf(address, sizeof(address), "127.0.0.1:%d", port);
    assert_int_equal(
        dfg_metrics_server_start(&server, address, dfg_served_metrics_page, &served, &err),
        DEFRAG_OK);
    assert_int_equal(dfg_metrics_server_start(&second, address, NULL, NULL, &err), DEFRAG_EINVAL);
    assert_has(err.message, "in use");

    serve_runs(&served, runs, 4);
    dfg_served_count_run(&served, runs[0].record, ended_run(DEFRAG_OK, 1000));
    dfg_served_count_run(&served, runs[2].record, ended_run(DEFRAG_OK, 1000));
    dfg_served_count_run(&served, runs[0].record, ended_run(DEFRAG_EFAILED, 2000));
    serve_runs(&served, runs, 2);

    assert_int_equal(get(body, port, "/metrics"), 200);
    assert_has(body, "success_timestamp_seconds{etcd_namespace=\"m\",etcd_cluster=\"c\"} 400\n");
    assert_has(body, "success_timestamp_seconds{etcd_namespace=\"n\",etcd_cluster=\"c\"} 1000\n");
    assert_has(body, "\"c\",outcome=\"Failed\",reason=\"ClusterNotHealthy\"} 1\n");
    assert_lacks(body, "outcome{etcd_namespace=\"m\"");
    assert_lacks(body, "gone");
    assert_lacks(body, "never-seen");
    assert_int_equal(get(body, port, "/healthz"), 200);
    skipped_seconds = 61;
    assert_int_equal(get(body, port, "/healthz"), 503);
    dfg_metrics_server_heartbeat(server);
    assert_int_equal(get(body, port, "/healthz"), 200);
    assert_int_equal(get(body, port, "/"), 404);
    dfg_metrics_server_stop(server);
    dfg_served_release(&served);
    close(reservation);
}

static void test_bad_addresses(void **state)
{
    static const char *const cases[] = { "",    "8080",   "host:",    ":0",
                                         ":8x", ":65536", "::1:8080", "http://127.0.0.1:8080" };
    struct dfg_metrics_server *server = NULL;

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(cases); i++) {
        struct defrag_error err = { 0 };
        if (dfg_metrics_server_start(&server, cases[i], NULL, NULL, &err) != DEFRAG_EINVAL ||
            !strstr(err.message, "expected :8080"))
            fail_msg("%s: got \"%s\"", cases[i], err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_what_was_measured),
        cmocka_unit_test(test_what_outlives_a_run),
        cmocka_unit_test(test_server),
        cmocka_unit_test(test_bad_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
