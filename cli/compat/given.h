/* Reading a job's flags and variables as the other tools did. */
#ifndef COMPAT_GIVEN_H
#define COMPAT_GIVEN_H

#include "usage.h"

#include <stdio.h>

struct setting {
    const char *value; /* NULL when it was not given. */
    char source[64];   /* "--name" or the variable. */
    bool from_flag;
};

/* The last such flag, else the variable that starts with ETCD_DEFRAG_. */
struct setting find_setting(struct given_flags given, const char *name);
/* For a connection flag: as find_setting(), else the variable that starts with ETCDCTL_. */
struct setting find_connection_setting(struct given_flags given, const char *name);

/* False unless the text spells a boolean, as it would for an option of ours. */
bool read_boolean(bool *out, const char *text);
bool setting_is(struct setting setting, bool wanted);
/* Given, and not empty. */
bool setting_has_text(struct setting setting);

/* Calls visit for each address of every --endpoints, or of the variable. Returns their number. */
typedef void endpoint_visitor(void *context, const char *start, int length);
size_t each_endpoint(struct given_flags given, endpoint_visitor *visit, void *context);

/* Writes a word so that a shell reads it back unchanged, and a terminal only shows it. */
void write_shell_word(FILE *out, const char *word);

#endif
