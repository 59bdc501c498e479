/* The hook that runs --before-member or --after-member. */
#ifndef DFG_HOOK_COMMAND_H
#define DFG_HOOK_COMMAND_H

#include "util/event.h"

struct dfg_hook_command {
    const char *text;                /* For /bin/sh. */
    const char *password;            /* etcd's, to keep from the command. May be NULL. */
    const struct dfg_caller *caller; /* Gets each line of the output as an event. */
};

/* Its context is a struct dfg_hook_command. */
defrag_hook dfg_hook_command_run;

#endif
