/* FNV-1a of a string. */
#include "kube/controller/hash.h"

uint32_t dfg_hash(const char *text)
{
    uint32_t value = 2166136261U;

    for (; *text; text++)
        value = (value ^ (unsigned char)*text) * 16777619U;
    return value;
}
