/* Reads the two clocks. */
#include "util/clock.h"

#include <time.h>

int64_t dfg_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t dfg_now(void)
{
    struct timespec now;

    /* time() reads a coarser clock, which can still show the second that has just ended. */
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}
