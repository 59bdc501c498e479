#include "etcd/data_dir.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfg_disk disk = { 0 };

    dfg_wal_head_read(&disk, data, size);
    return 0;
}
