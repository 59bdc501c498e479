/* Formatting text for people. Every message, report and event passes through here. */
#ifndef DFG_TEXT_H
#define DFG_TEXT_H

#include "defrag.h"

#include <stdarg.h>

#define DFG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DFG_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* For the arguments of one call: the text lives until the end of the statement. */
#define DFG_SIZE(bytes) (defrag_size_words(bytes).text)
#define DFG_TIME(ms) (defrag_time_words(ms).text)

/* As snprintf, then puts '?' for control characters, direction overrides and broken UTF-8. */
void dfg_format(char *out, size_t size, const char *format, ...) DFG_PRINTF(3, 4);
void dfg_vformat(char *out, size_t size, const char *format, va_list args) DFG_PRINTF(3, 0);
void dfg_append(char *out, size_t size, const char *format, ...) DFG_PRINTF(3, 4);
/* Appends a space and the word, quoted where a shell needs that. */
void dfg_append_shell_word(char *out, size_t size, const char *word);

/* Cuts white space off both ends, in place. */
char *dfg_trim(char *text);
/* Wipes and frees a string. Accepts NULL. */
void dfg_free_secret(char *secret);
bool dfg_starts_with(const char *text, const char *prefix);

/* RFC 3339, in UTC. */
struct defrag_words dfg_date_words(int64_t unix_seconds);

#endif
