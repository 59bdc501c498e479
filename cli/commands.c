/* The names of the commands. */
#include "commands.h"

#include <string.h>

const struct command commands[] = {
    { "status", DEFRAG_STATUS, "Show members, sizes, alarms and what to do next" },
    { "plan", DEFRAG_PLAN, "Show what run would do now" },
    { "run", DEFRAG_RUN, "Defragment the members that are due" },
    { "hold", DEFRAG_HOLD, "Keep every runner off a cluster for a while" },
    { "reconcile", DEFRAG_RECONCILE, "Carry out EtcdDefrag and EtcdDefragPolicy objects" },
};

const struct command *const commands_end = commands + sizeof(commands) / sizeof(*commands);

enum defrag_command find_command(const char *word)
{
    for (const struct command *command = commands; word && command < commands_end; command++)
        if (strcmp(word, command->name) == 0)
            return command->bit;
    return 0;
}
