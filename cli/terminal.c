/* Colours, measures and wraps text for a stream. */
#include "terminal.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

bool is_live(FILE *stream)
{
    const char *term = getenv("TERM");

    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

int terminal_width(FILE *stream)
{
    struct winsize size;

    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                            : LINE_WIDTH;
}

void set_colour(FILE *stream, enum colour colour)
{
    static const char *const codes[] = { "0", "1", "2", "1;31", "33", "32" };
    const char *no_colour = getenv("NO_COLOR");

    if (is_live(stream) && !(no_colour && *no_colour))
        fprintf(stream, "\033[%sm", codes[colour]);
}

/* Walks the text up to the limit, and returns the bytes that it passed. */
static size_t measure(int *columns, const char *text, int limit)
{
    mbstate_t state = { 0 };
    size_t length = strlen(text);
    size_t at = 0;

    for (*columns = 0; at < length;) {
        wchar_t character = L'?';
        size_t size = mbrtowc(&character, text + at, length - at, &state);
        int width = wcwidth(character) < 0 ? 1 : wcwidth(character);

        if (*columns + width > limit)
            break;
        *columns += width;
        at += size <= length - at ? size : 1;
    }
    return at;
}

int text_width(const char *text)
{
    int columns = 0;

    measure(&columns, text, INT_MAX - 2);
    return columns;
}

size_t bytes_within(const char *text, int columns)
{
    int used = 0;

    return measure(&used, text, columns);
}

/* The last space that fits and does not part a number from its unit, or else the first. */
static const char *break_before(const char *text, size_t fits)
{
    for (size_t at = fits; at > 0; at--)
        if (text[at] == ' ' && !isdigit((unsigned char)text[at - 1]))
            return text + at;
    return strchr(text, ' ');
}

void print_labelled(FILE *stream, enum colour colour, const char *label, const char *text)
{
    int width = terminal_width(stream) < LINE_WIDTH ? terminal_width(stream) : LINE_WIDTH;
    int indent = text_width(label);
    bool wraps = isatty(fileno(stream)) || stream == stdout; /* A log keeps one line per message. */

    set_colour(stream, colour);
    fputs(label, stream);
    set_colour(stream, PLAIN);
    for (;;) {
        size_t fits = wraps ? bytes_within(text, width - indent) : strlen(text);
        const char *space = text[fits] ? break_before(text, fits) : NULL;

        if (!space)
            break;
        fprintf(stream, "%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    fprintf(stream, "%s\n", text);
}
