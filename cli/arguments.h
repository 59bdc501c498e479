/* The command line. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include <defrag.h>

/* Reads the flags, then the variables, into options. *command is 0 where the help, the version
 * or completions were asked for, and have been printed. */
enum defrag_code parse_arguments(enum defrag_command *command, struct defrag_options *options,
                                 int argc, char **argv, struct defrag_error *err);

#endif
