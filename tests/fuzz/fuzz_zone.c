#include "util/zone.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t times[] = { 0, 1000000000, 1800000000, 4000000000 };
    struct dfg_zone *zone = dfg_zone_parse(data, size);

    /* A schedule goes from one change to the next, and must get on. */
    for (size_t i = 0; zone && i < sizeof(times) / sizeof(times[0]); i++)
        if (dfg_zone_offset_at(zone, times[i]).until <= times[i])
            abort();
    free(zone);
    return 0;
}
