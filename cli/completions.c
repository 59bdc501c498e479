/* Writes the completions for bash, zsh and fish. */
#include "completions.h"

#include "commands.h"

#include <string.h>

#define SHELLS "bash zsh fish"

enum argument { NO_ARGUMENT, ANY_TEXT, A_CHOICE, A_FILE, A_DIRECTORY };

static enum argument argument_of(const struct defrag_option_info *option)
{
    if (!option->argument)
        return NO_ARGUMENT;
    if (strchr(option->argument, '|'))
        return A_CHOICE;
    if (strcmp(option->argument, "FILE") == 0)
        return A_FILE;
    return strcmp(option->argument, "DIR") == 0 ? A_DIRECTORY : ANY_TEXT;
}

static void print_choices(FILE *out, const struct defrag_option_info *option)
{
    for (const char *c = option->argument; *c; c++)
        fputc(*c == '|' ? ' ' : *c, out);
}

/* For the inside of single quotes: a backslash goes before each of special. */
static void print_escaped(FILE *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void print_bash_value(FILE *out, const struct defrag_option_info *option)
{
    enum argument argument = argument_of(option);

    fprintf(out, "    --%s", option->name);
    if (option->letter)
        fprintf(out, " | -%c", option->letter);
    if (argument == A_CHOICE) {
        fputs(") words='", out);
        print_choices(out, option);
        fputs("' ;;\n", out);
    } else if (argument == ANY_TEXT) {
        fputs(") return ;;\n", out);
    } else {
        fprintf(out, ") compopt -o %s; return ;;\n", argument == A_FILE ? "default" : "dirnames");
    }
}

static void print_bash_flags(FILE *out, const char *pattern, unsigned accepted)
{
    const struct defrag_option_info *option;

    fprintf(out, "        %s) words='--help --version", pattern);
    for (size_t i = 0; (option = defrag_option_at(i)); i++) {
        if (option->commands & accepted)
            fprintf(out, " --%s", option->name);
    }
    fputs("' ;;\n", out);
}

static void print_bash(FILE *out)
{
    const struct defrag_option_info *option;

    fputs("_etcd_defrag() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}\n"
          "    local command='' words='' typed\n"
          "    COMPREPLY=()\n"
          "    # Bash splits --flag=value into three words.\n"
          "    [[ $word == = ]] && word=''\n"
          "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    for typed in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
          "        case $typed in completion",
          out);
    for (const struct command *command = commands; command < commands_end; command++)
        fprintf(out, " | %s", command->name);
    fputs(") command=${command:-$typed} ;; esac\n"
          "    done\n"
          "    case $before in\n"
          "    completion) words='" SHELLS "' ;;\n",
          out);
    for (size_t i = 0; (option = defrag_option_at(i)); i++) {
        if (option->argument)
            print_bash_value(out, option);
    }
    fputs("    *)\n        case $command,$word in\n", out);
    for (const struct command *command = commands; command < commands_end; command++) {
        char pattern[32];
        snprintf(pattern, sizeof(pattern), "%s,*", command->name);
        print_bash_flags(out, pattern, command->bit);
    }
    print_bash_flags(out, ",-*", ~0U);
    fputs("        ,*) words='completion", out);
    for (const struct command *command = commands; command < commands_end; command++)
        fprintf(out, " %s", command->name);
    fputs("' ;;\n"
          "        esac\n"
          "        ;;\n"
          "    esac\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "}\n"
          "complete -F _etcd_defrag etcd-defrag\n",
          out);
}

static void print_zsh_spec(FILE *out, const struct defrag_option_info *option, const char *flag)
{
    static const char *const actions[] = {
        [ANY_TEXT] = " ", [A_FILE] = "_files", [A_DIRECTORY] = "_files -/"
    };
    enum argument argument = argument_of(option);

    fprintf(out, " '*%s[", flag);
    print_escaped(out, option->help, "[]\\");
    fputc(']', out);
    if (argument == A_CHOICE) {
        fprintf(out, ":%s:(", option->name);
        print_choices(out, option);
        fputc(')', out);
    } else if (argument != NO_ARGUMENT) {
        fprintf(out, ":%s:%s", option->name, actions[argument]);
    }
    fputc('\'', out);
}

static void print_zsh_option(FILE *out, const struct defrag_option_info *option)
{
    char flag[80];

    fprintf(out, "    (( accepted & %u )) && specs+=(", option->commands);
    snprintf(flag, sizeof(flag), "--%s%s", option->name, option->argument ? "=" : "");
    print_zsh_spec(out, option, flag);
    if (option->letter) {
        snprintf(flag, sizeof(flag), "-%c%s", option->letter, option->argument ? "+" : "");
        print_zsh_spec(out, option, flag);
    }
    fputs(" )\n", out);
}

static void print_zsh(FILE *out)
{
    const struct defrag_option_info *option;

    fputs("#compdef etcd-defrag\n"
          "_etcd-defrag() {\n"
          "    local -i accepted=-1\n"
          "    local -a specs=( '--help[Show the flags]' '--version[Show the version]' )\n"
          "    (( ${words[(I)completion]} )) && specs+=( '2:shell:(" SHELLS ")' )\n",
          out);
    for (const struct command *command = commands; command < commands_end; command++)
        fprintf(out, "    (( ${words[(I)%s]} )) && accepted=%d\n", command->name, command->bit);
    for (size_t i = 0; (option = defrag_option_at(i)); i++)
        print_zsh_option(out, option);
    fputs("    _arguments $specs '1:command:((completion\\:\"Print shell completions\"", out);
    for (const struct command *command = commands; command < commands_end; command++)
        fprintf(out, " %s\\:\"%s\"", command->name, command->help);
    fputs("))'\n"
          "}\n"
          "# It is either loaded from $fpath at the first Tab, or sourced.\n"
          "if [[ $funcstack[1] == _etcd-defrag ]]; then\n"
          "    _etcd-defrag \"$@\"\n"
          "else\n"
          "    compdef _etcd-defrag etcd-defrag\n"
          "fi\n",
          out);
}

/* The condition that none of these commands, nor `completion`, has been typed. */
static void begin_fish_line(FILE *out, unsigned unless)
{
    fputs("complete -c etcd-defrag -n 'not __fish_seen_subcommand_from completion", out);
    for (const struct command *command = commands; command < commands_end; command++) {
        if (unless & command->bit)
            fprintf(out, " %s", command->name);
    }
    fputc('\'', out);
}

static void print_fish_option(FILE *out, const struct defrag_option_info *option)
{
    static const char *const arguments[] = {
        [NO_ARGUMENT] = "",
        [ANY_TEXT] = " -x",
        [A_CHOICE] = " -x",
        [A_FILE] = " -r -F",
        [A_DIRECTORY] = " -x -a '(__fish_complete_directories)'",
    };

    begin_fish_line(out, ~option->commands);
    fprintf(out, " -l %s%s", option->name, arguments[argument_of(option)]);
    if (argument_of(option) == A_CHOICE) {
        fputs(" -a '", out);
        print_choices(out, option);
        fputc('\'', out);
    }
    if (option->letter)
        fprintf(out, " -s %c", option->letter);
    fputs(" -d '", out);
    print_escaped(out, option->help, "\\");
    fputs("'\n", out);
}

static void print_fish(FILE *out)
{
    const struct defrag_option_info *option;

    fputs("complete -c etcd-defrag -f\n"
          "complete -c etcd-defrag -l help -d 'Show the flags'\n"
          "complete -c etcd-defrag -l version -d 'Show the version'\n"
          "complete -c etcd-defrag -n '__fish_seen_subcommand_from completion' -a '" SHELLS "'\n",
          out);
    begin_fish_line(out, ~0U);
    fputs(" -a completion -d 'Print shell completions'\n", out);
    for (const struct command *command = commands; command < commands_end; command++) {
        begin_fish_line(out, ~0U);
        fprintf(out, " -a %s -d '%s'\n", command->name, command->help);
    }
    for (size_t i = 0; (option = defrag_option_at(i)); i++)
        print_fish_option(out, option);
}

bool print_completions(FILE *out, const char *shell)
{
    if (strcmp(shell, "bash") == 0)
        print_bash(out);
    else if (strcmp(shell, "zsh") == 0)
        print_zsh(out);
    else if (strcmp(shell, "fish") == 0)
        print_fish(out);
    else
        return false;
    return true;
}
