/* Shows events on stderr: as a live line on a terminal, and as a log otherwise. */
#include "progress.h"

#include "terminal.h"

#include <string.h>
#include <time.h>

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
