/* A private file that gets its name only once it is whole, and never replaces another. */
#ifndef DFG_DRAFT_H
#define DFG_DRAFT_H

#include <limits.h>
#include <stdbool.h>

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
