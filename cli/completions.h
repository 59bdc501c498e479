/* Shell completions, made from the option table. */
#ifndef CLI_COMPLETIONS_H
#define CLI_COMPLETIONS_H

#include <stdbool.h>
#include <stdio.h>

/* Returns false unless shell is "bash", "zsh" or "fish". */
bool print_completions(FILE *out, const char *shell);

#endif
