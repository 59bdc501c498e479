/* The commands, what their help says of each, and the error for a bad command line. */
#include "commands.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct command commands[] = {
    { "status", DEFRAG_STATUS, "Show members, sizes, alarms and what to do next",
      "  etcd-defrag status --endpoints=10.0.0.1:2379\n"
      "  etcd-defrag status --prefixes\n"
      "  etcd-defrag status --offline=snapshot.db",
      " Pace Safety Hooks metrics-file record ttl history-limit watch " },
    { "plan", DEFRAG_PLAN, "Show what run would do now",
      "  etcd-defrag plan --free-space-above=100Mi\n"
      "  etcd-defrag plan --compaction -o yaml > plan.yaml",
      " metrics-file record history-limit watch " },
    { "run", DEFRAG_RUN, "Defragment the members that are due",
      "  etcd-defrag run --endpoints=10.0.0.1:2379\n"
      "  etcd-defrag run --compaction --snapshot=/var/backups\n"
      "  etcd-defrag run --watch --local --schedule='17 3 * * *'",
      NULL },
    { "hold", DEFRAG_HOLD, "Keep every runner off a cluster for a while",
      "  etcd-defrag hold --for=2h --reason=upgrade\n"
      "  etcd-defrag hold --release",
      NULL },
    { "reconcile", DEFRAG_RECONCILE, "Carry out EtcdDefrag and EtcdDefragPolicy objects",
      "  etcd-defrag reconcile -n databases\n"
      "  etcd-defrag reconcile --watch --all-namespaces",
      NULL },
};

const struct command *const commands_end = commands + sizeof(commands) / sizeof(*commands);

const struct command *command_named(const char *word)
{
    for (const struct command *command = commands; word && command < commands_end; command++)
        if (strcmp(word, command->name) == 0)
            return command;
    return NULL;
}

enum defrag_command find_command(const char *word)
{
    const struct command *command = command_named(word);

    return command ? command->bit : 0;
}

/* The message may quote what the user typed, so control characters are replaced. */
enum defrag_code bad_usage(struct defrag_error *err, const char *hint, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    for (char *at = err->message; *at; at++)
        if (!isprint((unsigned char)*at))
            *at = '?';
    snprintf(err->hint, sizeof(err->hint), "%s", hint);
    return err->code = DEFRAG_EINVAL;
}
