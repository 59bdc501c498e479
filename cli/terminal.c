/* Colours and wraps text, and shows events as a live line or as a log. */
#include "terminal.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

/* Colours, measures and wraps text for a stream. */

/* A terminal that can move its cursor. */
static bool is_live(FILE *stream)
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

/* Shows events on stderr: as a live line on a terminal, and as a log otherwise. */

#define BAR_WIDTH 20
#define LOG_EVERY_MS 10000

void progress_start(struct progress *progress, bool quiet)
{
    *progress = (struct progress){ .quiet = quiet, .live = is_live(stderr) };
}

void progress_clear(struct progress *progress)
{
    if (progress->line_shown)
        fputs("\r\033[K", stderr);
    progress->line_shown = false;
    fflush(stderr);
}

static void describe(char *out, size_t size, const struct defrag_event *event)
{
    snprintf(out, size, "%s%s%s%s%s", event->object ? event->object : "", event->object ? ": " : "",
             event->member ? event->member : "", event->member ? ": " : "", event->text);
}

static void print_line(struct progress *progress, enum defrag_event_kind kind, const char *text)
{
    struct timespec now;
    struct tm parts;
    char stamp[32];

    progress_clear(progress);
    if (progress->live && kind == DEFRAG_EVENT_WARNING) {
        print_labelled(stderr, YELLOW, "Warning: ", text);
        return;
    }
    clock_gettime(CLOCK_REALTIME, &now);
    if (progress->live) {
        strftime(stamp, sizeof(stamp), "%H:%M:%S ", localtime_r(&now.tv_sec, &parts));
        print_labelled(stderr, DIM, stamp, text);
    } else {
        strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
        fprintf(stderr, "%s.%03ldZ %s%s\n", stamp, now.tv_nsec / 1000000,
                kind == DEFRAG_EVENT_WARNING ? "warning: " : "", text);
    }
}

static void draw_live_line(struct progress *progress, const struct defrag_event *event,
                           const char *text)
{
    char tail[128];
    char bar[BAR_WIDTH + 1] = "";

    /* The bar never fills, because only the server knows when the step will end. */
    for (int i = 0; event->expected_ms > 0 && i < BAR_WIDTH; i++)
        bar[i] = i < BAR_WIDTH - 1 && event->elapsed_ms * BAR_WIDTH >= (i + 1) * event->expected_ms
                     ? '#'
                     : '.';
    if (*bar)
        snprintf(tail, sizeof(tail), "  [%s] %s of about %s", bar,
                 defrag_time_words(event->elapsed_ms / 100 * 100).text,
                 defrag_time_words(event->expected_ms).text);
    else
        snprintf(tail, sizeof(tail), "  %s", defrag_time_words(event->elapsed_ms / 100 * 100).text);

    int room = terminal_width(stderr) - 1 - text_width(tail);
    fprintf(stderr, "\r%.*s%s\033[K", (int)bytes_within(text, room > 0 ? room : INT16_MAX), text,
            room > 0 ? tail : "");
    fflush(stderr);
    progress->line_shown = true;
}

static void log_tick(struct progress *progress, const struct defrag_event *event, char *text,
                     size_t size)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);

    int64_t ms = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
    if (event->elapsed_ms < LOG_EVERY_MS || ms - progress->logged_at < LOG_EVERY_MS)
        return;
    progress->logged_at = ms;
    snprintf(text + strlen(text), size - strlen(text), " (%s so far)",
             defrag_time_words(event->elapsed_ms).text);
    print_line(progress, event->kind, text);
}

void progress_show(void *context, const struct defrag_event *event)
{
    struct progress *progress = context;
    char text[2304];

    if (progress->quiet && event->kind != DEFRAG_EVENT_WARNING)
        return;
    describe(text, sizeof(text), event);
    if (event->kind != DEFRAG_EVENT_TICK)
        print_line(progress, event->kind, text);
    else if (event->object)
        return; /* Several clusters are swept side by side, and have no line of their own. */
    else if (progress->live)
        draw_live_line(progress, event, text);
    else
        log_tick(progress, event, text, sizeof(text));
}
