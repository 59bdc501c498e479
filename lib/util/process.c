/* Starts, reads and ends a child process. It is not reaped before it is released, so that its ID
 * cannot pass to another process group while we may still signal it. */
#include "util/process.h"

#include "util/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_MS 1000
#define CHECK_EVERY_MS 2

static int set_descriptors(posix_spawn_file_actions_t *actions, int output, bool detached)
{
    int cause = posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO);

    if (!cause && detached)
        cause = posix_spawn_file_actions_adddup2(actions, output, STDERR_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    return cause ? cause : posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

static void set_attributes(posix_spawnattr_t *attributes, bool detached)
{
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    sigset_t signals;

    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    if (detached)
        flags |= POSIX_SPAWN_SETSID;
    posix_spawnattr_setflags(attributes, flags);
}

int dfg_process_start(struct dfg_process *process, enum dfg_process_kind kind,
                      char *const *arguments, char *const *environment)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    *process = (struct dfg_process){ .kind = kind, .output = ends[0] };
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes, kind == DFG_DETACHED);

    int cause = set_descriptors(&actions, ends[1], kind == DFG_DETACHED);
    if (!cause)
        cause =
            posix_spawnp(&process->pid, *arguments, &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (cause)
        close(ends[0]);
    return cause;
}

static void note_exit(struct dfg_process *process)
{
    siginfo_t info = { 0 };

    if (process->exited)
        return;
    if (waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
        process->exited = true;
        process->status = DFG_STATUS_LOST;
    } else if (info.si_pid) {
        process->exited = true;
        process->status = info.si_code == CLD_EXITED ? info.si_status : -info.si_status;
    }
}

static void close_output(struct dfg_process *process)
{
    if (process->output >= 0)
        close(process->output);
    process->output = -1;
}

size_t dfg_process_read(struct dfg_process *process, char *buffer, size_t size, int timeout_ms)
{
    struct pollfd output = { process->output, POLLIN, 0 };

    note_exit(process);
    if (process->output < 0 && timeout_ms > CHECK_EVERY_MS)
        timeout_ms = CHECK_EVERY_MS; /* It is about to exit, and nothing would wake us. */
    if (poll(&output, 1, process->exited ? 0 : timeout_ms) <= 0)
        return 0;

    ssize_t count = read(process->output, buffer, size);
    if (count == 0)
        close_output(process);
    return count > 0 ? (size_t)count : 0;
}

/* Discards the output until the command has exited and its children have closed the pipe. */
static void await_end(struct dfg_process *process)
{
    int64_t deadline = dfg_clock_ms() + GRACE_MS;
    char discarded[4096];

    while ((!process->exited || process->output >= 0) && dfg_clock_ms() < deadline)
        if (!dfg_process_read(process, discarded, sizeof(discarded), 0))
            poll(NULL, 0, CHECK_EVERY_MS);
}

static void send_signal(const struct dfg_process *process, int number)
{
    if (process->status != DFG_STATUS_LOST)
        kill(process->kind == DFG_DETACHED ? -process->pid : process->pid, number);
}

bool dfg_process_end(struct dfg_process *process)
{
    /* SIGTERM comes first because sudo passes it on, which it cannot do with SIGKILL. */
    send_signal(process, SIGTERM);
    await_end(process);
    send_signal(process, SIGKILL);
    close_output(process);
    await_end(process);
    return process->exited;
}

void dfg_process_release(struct dfg_process *process)
{
    close_output(process);
    if (process->status != DFG_STATUS_LOST)
        waitpid(process->pid, NULL, WNOHANG);
}
