/* A program with hooks of its own. It refuses one member, and prints each call and the result.
 *
 * Usage: refuse_member NAME [OPTION=VALUE]... */
#include <defrag.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static bool before(void *refused, const struct defrag_hook_call *call, struct defrag_error *err)
{
    printf("before %s\n", call->member->name);
    if (strcmp(call->member->name, refused) != 0)
        return defrag_hook_wait(call, 10);
    snprintf(err->message, sizeof(err->message), "it is \033[1mbusy");
    return false;
}

static bool after(void *refused, const struct defrag_hook_call *call, struct defrag_error *err)
{
    const struct defrag_member *member = call->member;
    bool shrank = call->outcome == DEFRAG_HOOK_DEFRAGMENTED && member->size_after > 0 &&
                  member->size_after < member->size_before;

    (void)refused;
    (void)err;
    printf("after %s %s\n", member->name,
           shrank                                   ? "defragmented"
           : call->outcome == DEFRAG_HOOK_UNTOUCHED ? "untouched"
                                                    : "other");
    return true;
}

int main(int argc, char **argv)
{
    struct defrag_options *options = defrag_options_new();
    struct defrag_report *report = NULL;
    struct defrag_error err = { 0 };

    signal(SIGPIPE, SIG_IGN);
    defrag_options_hook(options, before, after, argv[1]);
    for (int i = 2; i < argc && !err.code; i++) {
        char *equals = strchr(argv[i], '=');

        *equals = '\0';
        defrag_options_set(options, argv[i], equals + 1, &err);
    }
    if (!err.code)
        defrag_run(&report, options, &err);
    puts(err.message);
    defrag_report_free(report);
    defrag_options_free(options);
    return (int)err.code;
}
