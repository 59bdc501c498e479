/* Runs a hook's shell command, passes on its output, and says how it ended. */
#include "sweep/hook_command.h"

#include "sweep/hook_environment.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHELL "/bin/sh"
#define MAX_LINES_SHOWN 200
#define MAX_LINE 400
/* The sweep renews the lock and sends ticks between two reads. */
#define READ_FOR_MS 20

struct output {
    const struct dfg_caller *caller;
    const char *member;
    char line[MAX_LINE], last_line[MAX_LINE + 1];
    size_t length;
    int64_t lines;
};

static void end_line(struct output *output)
{
    if (output->length == 0)
        return;
    memcpy(output->last_line, output->line, output->length);
    output->last_line[output->length] = '\0';
    output->length = 0;
    if (++output->lines <= MAX_LINES_SHOWN)
        dfg_emit(output->caller, DEFRAG_EVENT_STEP, output->member, "| %s", output->last_line);
}

static void add_byte(struct output *output, char byte)
{
    if (byte == '\n' || byte == '\r')
        end_line(output);
    else if (output->length < MAX_LINE)
        output->line[output->length++] = (char)(byte == '\t' || byte == '\0' ? ' ' : byte);
}

/* Returns whether there may be more to read. */
static bool read_once(struct output *output, struct dfg_process *process)
{
    char bytes[1 << 16]; /* All that a pipe holds. */
    size_t count = dfg_process_read(process, bytes, sizeof(bytes), READ_FOR_MS);

    for (size_t i = 0; i < count; i++)
        add_byte(output, bytes[i]);
    return count > 0;
}

/* Does not wait for the end of the output, since a child in the background may keep it open. */
static void follow(struct output *output, struct dfg_process *process,
                   const struct defrag_hook_call *call)
{
    do {
        int64_t until = dfg_clock_ms() + READ_FOR_MS;

        while (read_once(output, process) && dfg_clock_ms() < until)
            continue;
    } while (!process->exited && defrag_hook_wait(call, 0));
    end_line(output);
    if (output->lines > MAX_LINES_SHOWN)
        dfg_emit(output->caller, DEFRAG_EVENT_STEP, output->member, "%lld more lines are not shown",
                 (long long)(output->lines - MAX_LINES_SHOWN));
}

/* Nothing of a failed command may go on, or it could drain the member again later. */
static void end_failed(struct dfg_process *process, const char *last_line, struct defrag_error *err)
{
    bool exited = process->exited;

    if (!dfg_process_end(process))
        dfg_fail(err, DEFRAG_EFAILED, "process %d could not be ended", (int)process->pid);
    else if (!exited)
        dfg_fail(err, DEFRAG_EFAILED, "its processes were ended");
    else if (process->status == DFG_STATUS_LOST)
        dfg_fail(err, DEFRAG_EFAILED, "its exit status is lost, as when SIGCHLD is ignored");
    else if (process->status < 0)
        dfg_fail(err, DEFRAG_EFAILED, "killed by signal %d", -process->status);
    else
        dfg_fail(err, DEFRAG_EFAILED, "exit status %d", process->status);
    if (*last_line)
        dfg_append(err->message, sizeof(err->message), " (it last said: %s)", last_line);
}

static bool run_in_shell(const struct dfg_hook_command *command,
                         const struct defrag_hook_call *call, struct defrag_error *err)
{
    struct output output = { .caller = command->caller, .member = call->member->name };
    struct dfg_process process;
    char **environment = dfg_hook_environment(call, command->password);
    char *const arguments[] = { SHELL, "-c", "--", (char *)command->text, NULL };
    int cause =
        environment ? dfg_process_start(&process, DFG_DETACHED, arguments, environment) : ENOMEM;

    free(environment);
    if (cause) {
        dfg_fail(err, DEFRAG_EFAILED, "cannot start " SHELL ": %s", strerror(cause));
        return false;
    }
    follow(&output, &process, call);

    bool succeeded = process.exited && process.status == 0;
    if (!succeeded)
        end_failed(&process, output.last_line, err);
    dfg_process_release(&process);
    return succeeded;
}

/* --after-member=true says that a member was put back by hand, which must work in our image too. */
static bool needs_shell(const char *text)
{
    return text && strcmp(text, "true") != 0;
}

bool dfg_hook_command_run(void *context, const struct defrag_hook_call *call,
                          struct defrag_error *err)
{
    const struct dfg_hook_command *command = context;

    return !needs_shell(command->text) || run_in_shell(command, call, err);
}

enum defrag_code dfg_hook_commands_check(const struct dfg_hook_settings *hooks,
                                         struct defrag_error *err)
{
    bool before = needs_shell(hooks->before_command);

    if ((!before && !needs_shell(hooks->after_command)) || access(SHELL, X_OK) == 0)
        return DEFRAG_OK;
    dfg_fail(err, DEFRAG_EINVAL, "%s needs " SHELL ", which cannot be run here: %s",
             before ? "--before-member" : "--after-member", strerror(errno));
    return dfg_hint(err,
                    "Our image has no shell. Copy etcd-defrag into one that has the hooks' tools.");
}
