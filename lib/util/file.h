/* Reading a file, and writing one so that it lasts. */
#ifndef DFG_UTIL_FILE_H
#define DFG_UTIL_FILE_H

#include "defrag.h"

#include <limits.h>
#include <stdbool.h>

/* Reads a file or a pipe whole and adds a NUL. size may be NULL. An error's message begins with
 * what, such as "--cacert". The caller frees *out. */
enum defrag_code dfg_read_file(char **out, size_t *size, const char *path, size_t limit,
                               const char *what, struct defrag_error *err);

/* Returns why files in this folder would go with a container or at the next boot, in words that
 * follow "it is". Returns NULL if nothing suggests that. */
const char *dfg_why_transient(const char *folder);

struct dfg_draft {
    int fd;
    const char *folder;       /* Borrowed. NULL unless the draft is open. */
    char temporary[PATH_MAX]; /* Empty if it has no name, so that a kill leaves nothing. */
};

/* Those that return false set errno. */

/* Removes the drafts that killed processes left in the folder. Then takes an empty file through
 * every step, so that a file system that lacks one fails now, and opens the real one. */
bool dfg_draft_open(struct dfg_draft *out, const char *folder);
/* Syncs the file, gives it a path in its folder, and syncs the folder. */
bool dfg_draft_publish(struct dfg_draft *draft, const char *path);
/* Removes the file unless it was published. Accepts a zeroed draft, and keeps errno. */
void dfg_draft_close(struct dfg_draft *draft);

#endif
