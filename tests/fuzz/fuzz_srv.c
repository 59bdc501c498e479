#include "etcd/srv.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfg_srv_records records;

    dfg_srv_answer_read(&records, data, size);
    if ((records.count == 0) != (records.problem != NULL))
        abort();
    /* A host becomes part of a URL. */
    for (size_t i = 0; i < records.count; i++)
        if (strpbrk(records.list[i].host, "@/:?#%[]\\ \n") || records.list[i].port < 1)
            abort();
    return 0;
}
