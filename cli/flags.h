/* Reads the command line. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include <defrag.h>

/* Reads the flags, then the variables, into options. *command is 0 where the help, the version
 * or completions were asked for, and have been printed. */
enum defrag_code parse_arguments(enum defrag_command *command, struct defrag_options *options,
                                 int argc, char **argv, struct defrag_error *err);

#endif
