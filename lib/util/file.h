/* Reading the small files that hold credentials and manifests. */
#ifndef DFG_FILE_H
#define DFG_FILE_H

#include "defrag.h"

/* Reads a file or a pipe whole and adds a NUL. size may be NULL. An error's message begins with
 * what, such as "--cacert". The caller frees *out. */
enum defrag_code dfg_read_file(char **out, size_t *size, const char *path, size_t limit,
                               const char *what, struct defrag_error *err);

#endif
