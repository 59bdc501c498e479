/* Standard base64, with padding. */
#ifndef DFG_BASE64_H
#define DFG_BASE64_H

#include <stddef.h>

/* Returns one line of text, or NULL when out of memory. The caller frees it. */
char *dfg_base64_encode(const void *bytes, size_t size);

/* Skips white space. Returns the bytes followed by a NUL, which *size does not count; size may be
 * NULL. Returns NULL if the text is not base64, or when out of memory. The caller frees it. */
char *dfg_base64_decode(size_t *size, const char *text);

#endif
