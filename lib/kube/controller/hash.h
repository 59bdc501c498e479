/* The hash in the names of Leases and in the annotations of runs. */
#ifndef DFG_HASH_H
#define DFG_HASH_H

#include <stdint.h>

/* FNV-1a. It is stored, so releases must agree on it. */
uint32_t dfg_hash(const char *text);

#endif
