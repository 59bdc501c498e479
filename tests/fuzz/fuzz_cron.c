#include "core/schedule.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int64_t now = 1800000000;
    char *text = strndup((const char *)data, size);
    struct defrag_error err;
    struct dfg_cron cron;

    if (dfg_cron_parse(&cron, text, &err) == DEFRAG_OK) {
        int64_t next = dfg_cron_next(&cron, now);

        if (next <= now || dfg_cron_latest(&cron, now, next) != next)
            abort();
    }
    free(text);
    return 0;
}
