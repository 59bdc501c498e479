/* What a probe asks of three idle members, and what it says when memory runs out. */
#include "etcd/message_json.h"
#include "etcd/world.h"
#include "report/report.h"
#include "sweep/sweep.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* One text serves as any reply, since a message ignores the fields of the others. */
#define REPLY                                                                                      \
    "{\"header\":{\"cluster_id\":\"7\",\"member_id\":\"%c\",\"revision\":\"1\"},"                  \
    "\"members\":[{\"ID\":\"1\",\"clientURLs\":[\"http://m1:1\"]},"                                \
    "{\"ID\":\"2\",\"clientURLs\":[\"http://m2:1\"]},"                                             \
    "{\"ID\":\"3\",\"clientURLs\":[\"http://m3:1\"]}],"                                            \
    "\"leader\":\"2\",\"version\":\"3.7.5\",\"dbSize\":\"4096\",\"dbSizeQuota\":\"1000000000\"}"

static struct {
    int64_t now, delay;
    int calls[DFG_RPC_METRICS + 1];
    int callocs_left; /* The one that counts this down to zero fails. */
    bool answering;
} model;

/* The linker sends the library's calloc() here. */
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *failing_calloc(size_t count, size_t size)
{
    if (!model.answering && model.callocs_left > 0 && --model.callocs_left == 0)
        return NULL;
    return real_calloc(count, size);
}

static void answer(struct dfg_world *world, struct dfg_call *call)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        [DFG_RPC_STATUS] = &dfg__status__descriptor,
        [DFG_RPC_MEMBER_LIST] = &dfg__member_list__descriptor,
        [DFG_RPC_RANGE] = &dfg__range__descriptor,
        [DFG_RPC_METRICS] = &dfg__metrics__descriptor,
    };
    char text[1024];

    (void)world;
    assert_non_null(types[call->rpc]);
    dfg_format(text, sizeof(text), REPLY, call->url[strlen("http://m")]);

    cJSON *json = cJSON_Parse(text);
    model.answering = true;
    call->reply = dfg_message_from_json(types[call->rpc], json);
    model.answering = false;
    cJSON_Delete(json);
    model.calls[call->rpc]++;
    call->ended_at = model.now += model.delay;
    call->done = true;
}

static int64_t now(struct dfg_world *world)
{
    (void)world;
    return model.now;
}

static enum dfg_reason look(enum defrag_command command, int failing)
{
    static struct dfg_connection connection;
    struct dfg_world world = { .start = answer, .now = now, .date = now };
    struct defrag_options *options = defrag_options_new();
    struct defrag_error err;

    assert_int_equal(defrag_options_set(options, "endpoints", "m1:1", &err), DEFRAG_OK);
    assert_int_equal(dfg_connection_from_options(&connection, options, &err), DEFRAG_OK);

    struct defrag_report *report = dfg_report_new(command, options, 0);
    memset(model.calls, 0, sizeof(model.calls));
    model.callocs_left = failing;
    dfg_sweep_in(&world, report, options, &connection, NULL);

    enum dfg_reason reason = report->reason;
    assert_int_equal(report->result.code, failing ? DEFRAG_ENOMEM : DEFRAG_OK);
    defrag_report_free(report);
    dfg_connection_release(&connection);
    defrag_options_free(options);
    return reason;
}

static void a_probe_asks_for_no_more_than_it_needs(void **state)
{
    static const struct {
        enum defrag_command command;
        int64_t delay;
        int lists, pages; /* The first list comes before the probe. */
    } rows[] = {
        { DEFRAG_PLAN, 1, 2, 0 },
        { DEFRAG_RUN, 1, 2, 0 },
        { DEFRAG_STATUS, 1, 2, 3 },
        { DEFRAG_PLAN, 60, 4, 0 },
    };

    (void)state;
    for (size_t i = 0; i < DFG_COUNT(rows); i++) {
        model.delay = rows[i].delay;
        look(rows[i].command, 0);
        assert_int_equal(model.calls[DFG_RPC_STATUS], 3);
        assert_int_equal(model.calls[DFG_RPC_MEMBER_LIST], rows[i].lists);
        assert_int_equal(model.calls[DFG_RPC_METRICS], rows[i].pages);
    }
}

/* The first is for the command's state, and the second for the probe's calls. */
static void a_failed_allocation_is_not_blamed_on_the_cluster(void **state)
{
    (void)state;
    for (int failing = 1; failing <= 2; failing++)
        assert_int_equal(look(DEFRAG_RUN, failing), DFG_OUT_OF_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_asks_for_no_more_than_it_needs),
        cmocka_unit_test(a_failed_allocation_is_not_blamed_on_the_cluster),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
