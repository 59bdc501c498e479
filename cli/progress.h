/* Progress on stderr: a live line on a terminal, and a timestamped line per step in a log. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include <defrag.h>

struct progress {
    bool quiet, live;
    bool line_shown;
    int64_t logged_at; /* When a log last heard that a step goes on, in monotonic milliseconds. */
};

void progress_start(struct progress *progress, bool quiet);
void progress_show(void *context, const struct defrag_event *event);
/* Takes the live line away. */
void progress_clear(struct progress *progress);

#endif
