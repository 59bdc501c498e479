/* Safe text, errors and base64. */
#ifndef DFG_UTIL_TEXT_H
#define DFG_UTIL_TEXT_H

#include "defrag.h"

#include <stdarg.h>
#include <stddef.h>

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

/* Returns one line of text, or NULL when out of memory. The caller frees it. */
char *dfg_base64_encode(const void *bytes, size_t size);

/* Skips white space. Returns the bytes followed by a NUL, which *size does not count; size may be
 * NULL. Returns NULL if the text is not base64, or when out of memory. The caller frees it. */
char *dfg_base64_decode(size_t *size, const char *text);

/* Fills err, empties its hint and returns code. */
enum defrag_code dfg_fail(struct defrag_error *err, enum defrag_code code, const char *format, ...)
    DFG_PRINTF(3, 4);
/* Adds a line to the hint and returns err's code. */
enum defrag_code dfg_hint(struct defrag_error *err, const char *format, ...) DFG_PRINTF(2, 3);
enum defrag_code dfg_fail_memory(struct defrag_error *err);

#endif
