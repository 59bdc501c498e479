/* What the mounts around a folder say of how long its files will last. */
#ifndef DFG_MOUNTS_H
#define DFG_MOUNTS_H

/* Returns why files in this folder would go with a container or at the next boot, in words that
 * follow "it is". Returns NULL if nothing suggests that. */
const char *dfg_why_transient(const char *folder);

#endif
