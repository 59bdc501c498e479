/* A child process whose output we read: a hook, or a credential plugin. */
#ifndef DFG_UTIL_PROCESS_H
#define DFG_UTIL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum dfg_process_kind {
    /* In a session of its own, so that it gets no Ctrl-C. We read its stderr too. */
    DFG_DETACHED,
    /* Shares our terminal and our stderr, so that it can talk to a person. */
    DFG_ATTACHED,
};

struct dfg_process {
    enum dfg_process_kind kind;
    pid_t pid;
    int output; /* -1 once it is closed. */
    bool exited;
    int status; /* Once it has exited: its exit status, -N for signal N, or DFG_STATUS_LOST. */
};

/* The program ignores SIGCHLD, or has waited for our child itself. */
#define DFG_STATUS_LOST 256

/* Runs arguments[0] from PATH, with no input and none of our other descriptors or signal settings.
 * Returns 0, or an errno value if there is nothing to release. */
int dfg_process_start(struct dfg_process *process, enum dfg_process_kind kind,
                      char *const *arguments, char *const *environment);
/* Waits up to timeout_ms for output, and returns the number of bytes. If that is 0 and
 * process->exited is set, all that the command itself wrote has been read. */
size_t dfg_process_read(struct dfg_process *process, char *buffer, size_t size, int timeout_ms);
/* Sends SIGTERM, and SIGKILL after a second at most, to a detached process's whole group. Returns
 * false if it still runs a second after that, as one that belongs to another user may. */
bool dfg_process_end(struct dfg_process *process);
/* Leaves alone whatever the command started in the background. */
void dfg_process_release(struct dfg_process *process);

#endif
