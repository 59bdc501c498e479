/* A shell command in a process group of its own, whose output we read. */
#ifndef DFG_PROCESS_H
#define DFG_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct dfg_process {
    pid_t pid;
    int output; /* Its stdout and stderr, or -1 once they are closed. */
    bool exited;
    int status; /* Once it has exited: its exit status, -N for signal N, or DFG_STATUS_LOST. */
};

/* The program ignores SIGCHLD, or has waited for our child itself. */
#define DFG_STATUS_LOST 256

/* Runs /bin/sh -c with no terminal, no input and none of our descriptors or signal settings.
 * Returns 0, or an errno value if there is nothing to release. */
int dfg_process_start(struct dfg_process *process, const char *command, char *const *environment);
/* Waits up to timeout_ms for output, and returns the number of bytes. If that is 0 and
 * process->exited is set, all that the command itself wrote has been read. */
size_t dfg_process_read(struct dfg_process *process, char *buffer, size_t size, int timeout_ms);
/* Sends the group SIGTERM, and SIGKILL after a second at most. Returns false if the command still
 * runs a second after that, as one that belongs to another user may. */
bool dfg_process_end_group(struct dfg_process *process);
/* Leaves alone whatever the command started in the background. */
void dfg_process_release(struct dfg_process *process);

#endif
