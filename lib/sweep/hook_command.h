/* The hook that runs --before-member or --after-member. */
#ifndef DFG_HOOK_COMMAND_H
#define DFG_HOOK_COMMAND_H

#include "options/settings.h"
#include "util/event.h"

struct dfg_hook_command {
    const char *text;                /* For /bin/sh. */
    const char *password;            /* etcd's, to keep from the command. May be NULL. */
    const struct dfg_caller *caller; /* Gets each line of the output as an event. */
};

/* Fails with DEFRAG_EINVAL if a hook needs a shell and there is none, as in our image. */
enum defrag_code dfg_hook_commands_check(const struct dfg_hook_settings *hooks,
                                         struct defrag_error *err);

/* Its context is a struct dfg_hook_command. */
defrag_hook dfg_hook_command_run;

#endif
