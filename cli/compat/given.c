/* Looks up a flag or its variable, and quotes words for a shell. */
#include "compat/given.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:,@%="

static struct setting find_variable(const char *prefix, const char *name)
{
    struct setting setting = { 0 };

    snprintf(setting.source, sizeof(setting.source), "%s%s", prefix, name);
    for (char *c = setting.source; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *value = getenv(setting.source);
    setting.value = value && *value ? value : NULL;
    return setting;
}

struct setting find_setting(struct given_flags given, const char *name)
{
    for (size_t i = given.count; i-- > 0;) {
        if (strcmp(given.flags[i].name, name) == 0) {
            struct setting setting = { .value = given.flags[i].value, .from_flag = true };
            snprintf(setting.source, sizeof(setting.source), "--%s", name);
            return setting;
        }
    }
    return find_variable("ETCD_DEFRAG_", name);
}

struct setting find_connection_setting(struct given_flags given, const char *name)
{
    struct setting setting = find_setting(given, name);

    return setting.value ? setting : find_variable("ETCDCTL_", name);
}

bool read_boolean(bool *out, const char *text)
{
    static const char *const spellings[] = { "false", "true", "0",   "1",   "f",
                                             "t",     "no",   "yes", "off", "on" };

    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            *out = i % 2 == 1;
            return true;
        }
    }
    return false;
}

bool setting_is(struct setting setting, bool wanted)
{
    bool value;

    return setting.value && read_boolean(&value, setting.value) && value == wanted;
}

bool setting_has_text(struct setting setting)
{
    return setting.value && *setting.value;
}

static size_t each_in_list(const char *list, endpoint_visitor *visit, void *context)
{
    static const char separators[] = ", \t\r\n";
    size_t count = 0;

    for (list += strspn(list, separators); *list; list += strspn(list, separators)) {
        size_t length = strcspn(list, separators);
        visit(context, list, (int)length);
        list += length;
        count++;
    }
    return count;
}

size_t each_endpoint(struct given_flags given, endpoint_visitor *visit, void *context)
{
    struct setting endpoints = find_connection_setting(given, "endpoints");
    size_t count = 0;

    if (!endpoints.from_flag)
        return endpoints.value ? each_in_list(endpoints.value, visit, context) : 0;
    for (size_t i = 0; i < given.count; i++) {
        if (strcmp(given.flags[i].name, "endpoints") == 0)
            count += each_in_list(given.flags[i].value, visit, context);
    }
    return count;
}

static bool is_printable_ascii(char c)
{
    return c >= ' ' && c <= '~';
}

void write_shell_word(FILE *out, const char *word)
{
    bool printable = true;

    if (*word && word[strspn(word, SHELL_SAFE)] == '\0') {
        fputs(word, out);
        return;
    }
    for (const char *c = word; *c; c++)
        printable = printable && is_printable_ascii(*c);
    fputs(printable ? "'" : "$'", out);
    for (const char *c = word; *c; c++) {
        if (printable && *c == '\'')
            fputs("'\\''", out);
        else if (printable || (is_printable_ascii(*c) && *c != '\'' && *c != '\\'))
            fputc(*c, out);
        else
            fprintf(out, "\\%03o", (unsigned char)*c);
    }
    fputc('\'', out);
}
