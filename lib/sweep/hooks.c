/* Calls a hook: its environment, its process and output, and the words for its failure. */
#include "sweep/hooks.h"

#include "defrag.h"
#include "etcd/session.h"
#include "report/report.h"
#include "util/endpoint.h"
#include "util/process.h"
#include "util/system.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct dfg_running_hook {
    struct defrag_hook_call call; /* First, so that defrag_hook_wait() finds the rest. */
    struct dfg_session *session;
    int64_t deadline;
    bool told_of_stop;
};

/* Keeps the session alive while a hook waits, and tells the hook when to give up. */

/* A first request to cancel stops the hook before a member, but only a second the one after it. */
static bool hook_is_cancelled(const struct dfg_running_hook *hook)
{
    enum dfg_cancel_level level = dfg_session_cancel_level(hook->session);

    return hook->call.outcome == DEFRAG_HOOK_PENDING ? level != DFG_NOT_CANCELLED
                                                     : level == DFG_CANCEL_IMMEDIATE;
}

static bool hook_has_timed_out(const struct dfg_running_hook *hook)
{
    return dfg_uptime(hook->session) >= hook->deadline;
}

static void tell_of_stop(struct dfg_running_hook *hook)
{
    if (hook->told_of_stop || hook_is_cancelled(hook) ||
        dfg_session_cancel_level(hook->session) == DFG_NOT_CANCELLED)
        return;
    hook->told_of_stop = true;
    dfg_emit(hook->session->caller, DEFRAG_EVENT_STEP, hook->call.member->name,
             "stopping once the hook has finished; a second signal leaves at once");
}

bool defrag_hook_wait(const struct defrag_hook_call *call, int64_t milliseconds)
{
    struct dfg_running_hook *hook = (struct dfg_running_hook *)call;
    int64_t now = dfg_uptime(hook->session);
    int64_t wanted = milliseconds > 0 ? milliseconds : 0;
    int64_t until = wanted < hook->deadline - now ? now + wanted : hook->deadline;

    do {
        dfg_wait_once(hook->session, until);
        tell_of_stop(hook);
    } while (dfg_uptime(hook->session) < until && !hook_is_cancelled(hook));
    return !hook_is_cancelled(hook) && !hook_has_timed_out(hook);
}

/* Builds a hook's environment: describes the member, and leaves out the passwords. */

#define MAX_ADDED 8
#define VARIABLE_SIZE (DFG_URL_SIZE + 32)
/* A shorter password, such as "etcd", turns up by chance in values like PATH. */
#define DISTINCTIVE_LENGTH 8
#define BEFORE_FIELD ":= \t\n\"'"
#define AFTER_FIELD "@&#;, \t\r\n\"'"

struct added {
    char lines[MAX_ADDED][VARIABLE_SIZE];
    size_t count;
};

#define ADD(added, ...) dfg_format((added)->lines[(added)->count++], VARIABLE_SIZE, __VA_ARGS__)

static void add_host(struct added *added, const char *url)
{
    struct dfg_endpoint endpoint;
    struct defrag_error unused;
    const char *host = "";

    if (dfg_endpoint_parse(&endpoint, url, false, &unused) == DEFRAG_OK && !*endpoint.socket)
        host = endpoint.host + (*endpoint.host == '[');
    ADD(added, "DEFRAG_MEMBER_HOST=%.*s", (int)strcspn(host, "]"), host);
}

static int64_t zero_if_unknown(int64_t number)
{
    return number == DEFRAG_UNKNOWN ? 0 : number;
}

static void describe_call(struct added *added, const struct defrag_hook_call *call)
{
    static const char *const outcomes[] = {
        [DEFRAG_HOOK_UNTOUCHED] = "untouched",
        [DEFRAG_HOOK_DEFRAGMENTED] = "defragmented",
        [DEFRAG_HOOK_FAILED] = "failed",
        [DEFRAG_HOOK_UNKNOWN] = "unknown",
    };
    const struct defrag_member *member = call->member;

    ADD(added, "DEFRAG_CLUSTER_ID=%" PRIx64, call->cluster_id);
    ADD(added, "DEFRAG_MEMBER_NAME=%s", member->name);
    ADD(added, "DEFRAG_MEMBER_ID=%" PRIx64, member->id);
    ADD(added, "DEFRAG_MEMBER_URL=%s", member->url);
    add_host(added, member->url);
    ADD(added, "DEFRAG_EXPECTED_PAUSE_MS=%" PRId64, zero_if_unknown(member->forecast_ms));
    ADD(added, "DEFRAG_DISK_NEEDED_BYTES=%" PRId64, zero_if_unknown(member->disk_needed));
    if (call->outcome != DEFRAG_HOOK_PENDING)
        ADD(added, "DEFRAG_OUTCOME=%s", outcomes[call->outcome]);
}

/* Whether we set this variable ourselves, or read a login from it. */
static bool is_reserved(const char *line)
{
    static const char *const prefixes[] = {
        "DEFRAG_CLUSTER_ID=",        "DEFRAG_MEMBER_",   "DEFRAG_EXPECTED_PAUSE_MS=",
        "DEFRAG_DISK_NEEDED_BYTES=", "DEFRAG_OUTCOME=",  "ETCD_DEFRAG_USER",
        "ETCD_DEFRAG_PASSWORD",      "ETCDCTL_PASSWORD", "ETCDCTL_USER",
    };

    for (size_t i = 0; i < DFG_COUNT(prefixes); i++)
        if (dfg_starts_with(line, prefixes[i]))
            return true;
    return false;
}

static bool is_proxy_with_login(const char *line, const char *value)
{
    const char *suffix = strcasestr(line, "_proxy=");

    return suffix && suffix < value && strchr(value, '@');
}

/* The length of the byte at the start of text as a URL may write it, or 0 if another is there. */
static size_t match_encoded(const char *text, char byte)
{
    char escape[4];

    snprintf(escape, sizeof(escape), "%%%02x", (unsigned char)byte);
    if (strncasecmp(text, escape, strlen(escape)) == 0)
        return strlen(escape);
    return *text == byte || (*text == '+' && byte == ' ');
}

/* Returns what follows the password if text starts with it, plain or percent-encoded. */
static const char *skip_password(const char *text, const char *password)
{
    if (dfg_starts_with(text, password))
        return text + strlen(password);
    for (size_t length; *password; password++, text += length)
        if (!(length = match_encoded(text, *password)))
            return NULL;
    return text;
}

/* As in ETCD_ROOT_PASSWORD, from which a pod's arguments may take --password. A short one counts
 * only as a whole field, as in "https://root:pw@host", "?password=pw&x=y" or "--password pw". */
static bool holds_password(const char *value, const char *password)
{
    if (!password || !*password)
        return false;
    for (const char *at = value; *at; at++) {
        const char *after = skip_password(at, password);

        if (after && strlen(password) >= DISTINCTIVE_LENGTH)
            return true;
        if (after && (at == value || strchr(BEFORE_FIELD, at[-1])) &&
            (!*after || strchr(AFTER_FIELD, *after)))
            return true;
    }
    return false;
}

static bool is_passed_on(const char *line, const char *password)
{
    const char *equals = strchr(line, '=');

    return equals && !is_reserved(line) && !is_proxy_with_login(line, equals + 1) &&
           !holds_password(equals + 1, password);
}

/* Returns our own variables without any password, and those that describe the call. password is
 * etcd's, or NULL. Release the result with free(). It is NULL when out of memory. */
static char **hook_environment(const struct defrag_hook_call *call, const char *password)
{
    size_t inherited = 0;
    size_t count = 0;

    while (environ && environ[inherited])
        inherited++;

    /* One block holds the vector, and after it the text of the variables that we add. */
    size_t slots = inherited + MAX_ADDED + 1;
    char **vector = calloc(1, slots * sizeof(*vector) + sizeof(struct added));
    if (!vector)
        return NULL;

    struct added *added = (struct added *)(vector + slots);
    describe_call(added, call);
    for (size_t i = 0; i < added->count; i++)
        vector[count++] = added->lines[i];
    for (size_t i = 0; i < inherited; i++)
        if (is_passed_on(environ[i], password))
            vector[count++] = environ[i];
    return vector;
}

/* Runs a hook's shell command, passes on its output, and says how it ended. */

struct command {
    const char *text;                /* For /bin/sh. */
    const char *password;            /* etcd's, to keep from the command. May be NULL. */
    const struct dfg_caller *caller; /* Gets each line of the output as an event. */
};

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

static bool run_in_shell(const struct command *command, const struct defrag_hook_call *call,
                         struct defrag_error *err)
{
    struct output output = { .caller = command->caller, .member = call->member->name };
    struct dfg_process process;
    char **environment = hook_environment(call, command->password);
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

/* Calls a hook with a view of the member, and words its failure. */

static bool call_function(struct dfg_running_hook *hook, const char *text,
                          struct defrag_error *cause)
{
    const struct dfg_session *session = hook->session;
    const struct dfg_hook_settings *hooks = &session->settings->hooks;
    struct command command = { text, session->connection->password, session->caller };

    if (text)
        return !needs_shell(text) || run_in_shell(&command, &hook->call, cause);
    return (hook->call.outcome == DEFRAG_HOOK_PENDING ? hooks->before : hooks->after)(
        hooks->context, &hook->call, cause);
}

static void describe_failure(struct defrag_error *why, const struct dfg_running_hook *hook,
                             const char *label, const struct defrag_error *cause)
{
    const char *name = hook->call.member->name;

    if (hook_is_cancelled(hook))
        dfg_fail(why, DEFRAG_ECANCELLED, "%s was stopped for %s", label, name);
    else if (hook_has_timed_out(hook))
        dfg_fail(why, DEFRAG_EFAILED, "%s did not finish for %s within --hook-timeout (%s)", label,
                 name, DFG_TIME(hook->session->settings->hooks.timeout));
    else
        dfg_fail(why, DEFRAG_EFAILED, "%s failed for %s", label, name);
    if (*cause->message)
        dfg_append(why->message, sizeof(why->message), ": %.500s", cause->message);
}

bool dfg_hook_call(struct dfg_session *session, const struct dfg_member *member,
                   enum defrag_hook_outcome outcome, struct defrag_error *why)
{
    const struct dfg_hook_settings *hooks = &session->settings->hooks;
    bool before = outcome == DEFRAG_HOOK_PENDING;
    const char *command = before ? hooks->before_command : hooks->after_command;
    const char *flag = before ? "--before-member" : "--after-member";
    const char *label = command ? flag : before ? "the before hook" : "the after hook";
    struct defrag_member view = dfg_member_view(member);
    struct defrag_error cause = { 0 };

    dfg_begin(session, member, 0, "running %s", label);
    dfg_emit(session->caller, DEFRAG_EVENT_STEP, member->name, "running %s", label);

    struct dfg_running_hook hook = { .call = { session->cluster->id, &view, outcome },
                                     .session = session,
                                     .deadline = dfg_uptime(session) + hooks->timeout };
    if (call_function(&hook, command, &cause))
        return true;
    describe_failure(why, &hook, label, &cause);
    return false;
}
