/* The commands that hints suggest, and the names that advice gives to settings. */
#ifndef DFG_REPORT_SUGGEST_H
#define DFG_REPORT_SUGGEST_H

#include "options/options.h"

/* Set command.advice to this where the reader has a run or a policy, and no command line. */
#define DFG_ADVICE_FIELDS "fields"

/* Where the reader of our advice can change a setting. Zeroed, that is with a flag. */
struct dfg_wording {
    bool fields;     /* In a run or a policy, */
    bool secret;     /* and in the Secret that describes its cluster. */
    bool chart;      /* In the values of the Helm chart. */
    unsigned capped; /* A bit for each field that is limited by a flag of the reconciler. */
};

struct dfg_wording dfg_wording_of(const struct defrag_options *options);

/* Advice is written with flags. This replaces each of ours by the field or value that stands for
 * it. Commands stay as they are: from `, etcdctl, kubectl or the like to the end of the line. */
void dfg_reword(char *text, size_t size, const struct dfg_wording *wording);

/* The option's field in a run, or NULL. */
const char *dfg_option_field(const char *name);

/* Writes "etcd-defrag COMMAND" and the user's flags that it needs, without secrets. COMMAND is
 * given unquoted: each flag in it ends at the next " --", and is quoted here. omitted lists flags
 * to leave out, as in " --member", and may be empty. False if a word could not be written whole. */
bool dfg_options_command_line(char *out, size_t size, const struct defrag_options *options,
                              const char *command, const char *omitted);

/* Add such a line to the hint, or the fields or values that have the same effect. */
void dfg_suggest_without(struct defrag_error *err, const struct defrag_options *options,
                         const char *omitted, const char *format, ...) DFG_PRINTF(4, 5);
#define dfg_suggest(err, options, ...) dfg_suggest_without(err, options, "", __VA_ARGS__)

/* Adds a line to the hint: the lead-in, then another program's command with each word quoted.
 * A word that cannot be shown as it is becomes NAME. Returns err's code. */
enum defrag_code dfg_hint_words(struct defrag_error *err, const char *lead_in,
                                const char *const *words);
#define dfg_hint_command(err, lead_in, ...)                                                        \
    dfg_hint_words(err, lead_in, (const char *const[]){ __VA_ARGS__, NULL })

#endif
