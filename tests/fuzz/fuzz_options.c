/* Every option's parser: sizes, durations, shares, endpoints and the rest. */
#include "core/versions.h"
#include "http/proxy.h"
#include "options/table.h"
#include "report/suggest.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_harmless(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct defrag_options *options = defrag_options_new();
    char *text = strndup((const char *)data, size);
    struct defrag_error err;
    char line[2048];

    for (size_t i = 0; i < dfg_option_count; i++)
        if (defrag_options_set(options, dfg_option_table[i].info.name, text, &err) != DEFRAG_OK)
            expect_harmless(err.message);
    dfg_options_command_line(line, sizeof(line), options, "run", "");
    expect_harmless(line);
    dfg_etcd_version_of(text);
    dfg_proxy_exempts(text, &(struct dfg_endpoint){ .host = "etcd.example", .port = 2379 });
    dfg_proxy_exempts(text, &(struct dfg_endpoint){ .host = "192.0.2.1", .port = 2379 });
    defrag_options_free(options);
    free(text);
    return 0;
}
