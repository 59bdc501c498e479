/* Encoding requests, and decoding replies, errors and metrics pages. */
#include "unit.h"

#include "etcd/message_json.h"
#include "etcd/rpc.h"
#include "util/json.h"

static struct dfg_call from_gateway(enum dfg_rpc rpc, long status, const char *body)
{
    struct dfg_call call = { 0 };

    dfg_rpc_read_gateway(&call, rpc, status, body, strlen(body));
    return call;
}

TEST(ids_keep_all_their_bits_both_ways)
{
    struct dfg_call call =
        from_gateway(DFG_RPC_STATUS, 200,
                     "{\"leader\":\"18446744073709551615\",\"dbSizeQuota\":\"-1\",\"new\":[1]}");
    const Dfg__Status *status = call.reply;
    Dfg__MoveLeaderRequest request = DFG__MOVE_LEADER_REQUEST__INIT;

    assert_true(status->leader == UINT64_MAX && status->dbsizequota == -1);
    request.targetid = status->leader - 1;

    cJSON *json = dfg_message_to_json(&request.base);
    assert_string_equal(dfg_get_string(json, "targetID"), "18446744073709551614");
    cJSON_Delete(json);
    protobuf_c_message_free_unpacked(call.reply, NULL);
}

TEST(a_reply_of_the_gateway_says_whether_the_call_has_ended)
{
    static const struct {
        long status;
        const char *body;
        enum dfg_fault fault;
    } rows[] = {
        { 200, "{}", DFG_FAULT_NONE },
        { 200, "{\"result\":{\"TTL\":\"60\"}}\n", DFG_FAULT_NONE },
        { 429, "{\"code\":8,\"message\":\"etcdserver: mvcc: database space exceeded\"}",
          DFG_FAULT_NOSPACE },
        { 500, "{\"error\":\"x\",\"code\":2,\"message\":\"auth: invalid auth token\"}",
          DFG_FAULT_STALE_TOKEN },
        { 500, "{\"code\":2,\"message\":\"write db.tmp.1: no space left on device\"}",
          DFG_FAULT_DISK_FULL },
        { 500, "{\"code\":2,\"message\":\"something new\"}", DFG_FAULT_REFUSED },
        { 503, "{\"error\":{\"code\":14,\"message\":\"etcdserver: no leader\"}}",
          DFG_FAULT_UNCERTAIN },
        { 504, "{\"code\":4,\"message\":\"context deadline exceeded\"}", DFG_FAULT_UNCERTAIN },
        { 500, "{\"message\":\"from a proxy\"}", DFG_FAULT_UNCERTAIN },
        { 502, "<h1>Bad Gateway</h1>", DFG_FAULT_UNCERTAIN },
        { 404, "{\"code\":5,\"message\":\"Not Found\"}", DFG_FAULT_OTHER_PROTOCOL },
        { 200, "<html>", DFG_FAULT_OTHER_PROTOCOL },
        { 200, "{\"TTL\":60}", DFG_FAULT_OTHER_PROTOCOL },
        { 200, "{\"TTL\":\"9223372036854775808\"}", DFG_FAULT_OTHER_PROTOCOL },
        { 200, "{\"header\":{\"member_id\":\"-1\"}}", DFG_FAULT_OTHER_PROTOCOL },
    };

    EACH_CASE (row, rows) {
        struct dfg_call call = from_gateway(DFG_RPC_LEASE_RENEW, row->status, row->body);

        if (call.fault != row->fault || !call.reply != (row->fault != DFG_FAULT_NONE))
            fail_msg("%s: fault %d", row->body, call.fault);
        protobuf_c_message_free_unpacked(call.reply, NULL);
    }
}

TEST(a_grpc_frame_must_be_whole_and_plain)
{
    static const struct {
        const char *status, *frame;
        size_t size;
        enum dfg_fault fault;
    } rows[] = {
        { "0", "\0\0\0\0\2\x18\x3c", 7, DFG_FAULT_NONE },
        { "0", "\0\0\0\0\3\x18\x3c", 7, DFG_FAULT_OTHER_PROTOCOL },
        { "0", "\1\0\0\0\2\x18\x3c", 7, DFG_FAULT_OTHER_PROTOCOL },
        { "0", "", 0, DFG_FAULT_OTHER_PROTOCOL },
        { "9", "", 0, DFG_FAULT_NOT_LEADER },
    };

    EACH_CASE (row, rows) {
        struct dfg_call call = { 0 };

        dfg_rpc_read_grpc(&call, DFG_RPC_LEASE_RENEW, row->status, "etcdserver: not%20leader",
                          row->frame, row->size);
        assert_int_equal(call.fault, row->fault);
        assert_true(call.fault || ((Dfg__Lease *)call.reply)->ttl == 60);
        protobuf_c_message_free_unpacked(call.reply, NULL);
    }
}

TEST(json_may_nest_only_so_deep)
{
    char text[2 * DFG_JSON_MAX_DEPTH + 2];

    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    assert_null(dfg_json_parse(text, sizeof(text)));

    cJSON *json = dfg_json_parse(text + 1, sizeof(text) - 2);
    assert_non_null(json);
    cJSON_Delete(json);
}

TEST(metrics_are_read_exactly)
{
    Dfg__Metrics *metrics = dfg_metrics_page_read(
        "# HELP etcd_server_quota_backend_bytes 1\n"
        "etcd_server_quota_backend_bytes 2.147483648e+09\r\n"
        "etcd_network_active_peers{Local=\"1\",Remote=\"ffffffffffffffff\"} 1\n"
        "etcd_network_active_peers{Local=\"1\",Remote=\"2\"} 0\n"
        "process_start_time_seconds 1.80000000025e+09\n"
        "etcd_debugging_mvcc_keys_total 2");

    assert_true(metrics->started_at / 10 == 180000000 && metrics->keys == 2);
    assert_int_equal(metrics->quota, 2 * DFG_GIB);
    assert_true(metrics->n_active_peers == 1 && metrics->active_peers[0] == UINT64_MAX);
    protobuf_c_message_free_unpacked(&metrics->base, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_keep_all_their_bits_both_ways),
        cmocka_unit_test(a_reply_of_the_gateway_says_whether_the_call_has_ended),
        cmocka_unit_test(a_grpc_frame_must_be_whole_and_plain),
        cmocka_unit_test(json_may_nest_only_so_deep),
        cmocka_unit_test(metrics_are_read_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
