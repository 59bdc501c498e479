/* The commands in our hints. They repeat the user's flags, so that they work as printed. */
#include "report/suggest.h"

#include "options/table.h"

#include <string.h>
#include <sys/stat.h>

#define ROOM_FOR_MORE 512

static void append_flag(char *out, size_t size, const struct defrag_options *options,
                        const struct dfg_option *option)
{
    const char *value = options->given[option - dfg_option_table];
    size_t length = option->type == DFG_OPTION_SECRET ? strcspn(value, ":") : strlen(value);
    char word[sizeof(((struct defrag_error *)0)->hint)];

    dfg_format(word, sizeof(word), "--%s", option->info.name);
    if (option->type != DFG_OPTION_BOOLEAN ||
        strcmp(defrag_options_get(options, option->info.name), "true") != 0)
        dfg_append(word, sizeof(word), "=%.*s", (int)length, value);
    dfg_append_shell_word(out, size, word);
}

static bool has_flag(const char *command, const char *name)
{
    for (const char *flag = strstr(command, " --"); flag; flag = strstr(flag + 1, " --"))
        if (dfg_starts_with(flag + 3, name) && strchr(" =", flag[3 + strlen(name)]))
            return true;
    return false;
}

/* Once a run has saved its snapshot, the same file name would be refused. */
static bool is_used_up(const struct defrag_options *options, const struct dfg_option *option)
{
    struct stat info;

    return strcmp(option->info.name, "snapshot") == 0 && options->sweep.snapshot &&
           stat(options->sweep.snapshot, &info) == 0 && !S_ISDIR(info.st_mode);
}

static bool is_irrelevant(const char *command, const struct dfg_option *option)
{
    if (dfg_starts_with(command, "hold"))
        return !(option->info.commands & DEFRAG_HOLD);
    if (option->traits & DFG_TRAIT_RULE)
        return dfg_starts_with(command, "status") || has_flag(command, "all");
    return dfg_starts_with(command, "status") &&
           (strcmp(option->info.group, "Pace") == 0 || strcmp(option->info.group, "Safety") == 0);
}

void dfg_options_command_line(char *out, size_t size, const struct defrag_options *options,
                              const char *command, const char *omitted)
{
    dfg_format(out, size, "etcd-defrag %s", command);
    for (size_t i = 0; i < dfg_option_count; i++) {
        const struct dfg_option *option = &dfg_option_table[i];

        /* Variables are not repeated, as they stay set in the user's shell. */
        if (options->source[i] == DFG_FROM_FLAG && (option->traits & DFG_TRAIT_REPEAT) &&
            !has_flag(command, option->info.name) && !has_flag(omitted, option->info.name) &&
            !is_irrelevant(command, option) && !is_used_up(options, option))
            append_flag(out, size, options, option);
    }
}

/* Our messages turn a line break or a tab into a question mark. */
static bool has_unprintable_hook(const struct defrag_options *options)
{
    const struct dfg_hook_settings *hooks = &options->sweep.hooks;

    return (hooks->before_command && strpbrk(hooks->before_command, "\n\t")) ||
           (hooks->after_command && strpbrk(hooks->after_command, "\n\t"));
}

void dfg_suggest_without(struct defrag_error *err, const struct defrag_options *options,
                         const char *omitted, const char *format, ...)
{
    char command[256];
    char line[sizeof(err->hint)];
    va_list args;

    va_start(args, format);
    dfg_vformat(command, sizeof(command), format, args);
    va_end(args);
    dfg_options_command_line(line, sizeof(line), options, command, omitted);
    /* A command that was cut short or altered would do something else. */
    if (strlen(err->hint) + strlen(line) < sizeof(err->hint) - ROOM_FOR_MORE &&
        !has_unprintable_hook(options))
        dfg_hint(err, "  %s", line);
    else
        dfg_hint(err, "  etcd-defrag %s (and the flags that you gave)", command);
}
