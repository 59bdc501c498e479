#include "unit.h"

#include "etcd/rpc.h"
#include "etcd/session.h"

#include <arpa/inet.h>

#define HEADER "\"header\":{\"member_id\":\"1\"}"

TEST(a_reply_that_cannot_be_true_becomes_a_fault)
{
    /* The range is from "b" (Yg==) up to "d" (ZA==), and has a limit of one. */
    /* clang-format off */
    static const struct {
        enum dfg_rpc rpc;
        const char *body, *words;
    } rows[] = {
        { DFG_RPC_DEFRAGMENT, "{}", NULL },
        { DFG_RPC_STATUS, "{}", "names no member" },
        { DFG_RPC_TXN, "{\"header\":{}}", "names no member" },
        { DFG_RPC_RANGE, "{}", "names no member" },
        { DFG_RPC_STATUS, "{\"header\":{\"member_id\":\"1\",\"revision\":\"-1\"}}", "revision" },
        { DFG_RPC_RANGE, "{" HEADER ",\"kvs\":[{\"key\":\"Yg==\"}]}", NULL },
        { DFG_RPC_RANGE, "{" HEADER ",\"kvs\":[{\"key\":\"YQ==\"}]}", "did not ask for" },
        { DFG_RPC_RANGE, "{" HEADER ",\"kvs\":[{\"key\":\"ZA==\"}]}", "did not ask for" },
        { DFG_RPC_RANGE, "{" HEADER ",\"kvs\":[{}]}", "did not ask for" },
        { DFG_RPC_RANGE, "{" HEADER ",\"kvs\":[{\"key\":\"Yg==\"},{\"key\":\"Yw==\"}]}", "more keys" },
        { DFG_RPC_RANGE, "{" HEADER ",\"count\":\"9223372036854775807\"}", "number of keys" },
        { DFG_RPC_MEMBER_LIST, "{" HEADER ",\"members\":[{\"ID\":\"1\"}]}", NULL },
        { DFG_RPC_MEMBER_LIST, "{" HEADER ",\"members\":[{\"ID\":\"1\"},{\"ID\":\"1\"}]}", "twice" },
        { DFG_RPC_MEMBER_LIST, "{" HEADER ",\"members\":[{\"ID\":\"1\",\"isLearner\":true}]}", "no voting" },
    };
    /* clang-format on */
    Dfg__RangeRequest request = DFG__RANGE_REQUEST__INIT;

    request.key = DFG_BYTES("b");
    request.range_end = DFG_BYTES("d");
    request.limit = 1;
    EACH_CASE (row, rows) {
        struct dfg_call call = { .rpc = row->rpc, .request = &request };

        dfg_rpc_read_gateway(&call, row->rpc, 200, row->body, strlen(row->body));
        assert_non_null(call.reply);
        dfg_reply_validate(&call);
        if (row->words ? call.reply || !call.fault || !strstr(call.cause, row->words) : !call.reply)
            fail_msg("%s: %s", row->body, call.cause);
        protobuf_c_message_free_unpacked(call.reply, NULL);
    }
}

static enum dfg_fault read_range(enum dfg_transport transport, size_t max_reply, const char *body,
                                 size_t size)
{
    struct dfg_call call = { .max_reply = max_reply };

    if (transport == DFG_GRPC)
        dfg_rpc_read_grpc(&call, DFG_RPC_RANGE, "0", NULL, body, size);
    else
        dfg_rpc_read_gateway(&call, DFG_RPC_RANGE, 200, body, size);
    protobuf_c_message_free_unpacked(call.reply, NULL);
    return call.fault;
}

TEST(a_small_reply_of_many_empty_entries_is_too_big)
{
    enum { ENTRIES = 40000 };
    static char json[3 * ENTRIES + 16];
    static char frame[5 + 2 * ENTRIES];
    uint32_t length = htonl(2 * ENTRIES);
    char *end = stpcpy(json, "{\"kvs\":[");

    memcpy(frame + 1, &length, sizeof(length));
    for (size_t i = 0; i < ENTRIES; i++) {
        end = stpcpy(end, i + 1 < ENTRIES ? "{}," : "{}]}");
        frame[5 + 2 * i] = 0x12; /* Field 2, whose length is zero. */
    }
    assert_int_equal(read_range(DFG_GATEWAY, 0, json, strlen(json)), DFG_FAULT_TOO_BIG);
    assert_int_equal(read_range(DFG_GRPC, 0, frame, sizeof(frame)), DFG_FAULT_TOO_BIG);
    assert_int_equal(read_range(DFG_GATEWAY, 4 * DFG_MIB, json, strlen(json)), DFG_FAULT_NONE);
    assert_int_equal(read_range(DFG_GRPC, 4 * DFG_MIB, frame, sizeof(frame)), DFG_FAULT_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_that_cannot_be_true_becomes_a_fault),
        cmocka_unit_test(a_small_reply_of_many_empty_entries_is_too_big),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
