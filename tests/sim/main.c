#include "sim.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sim sim;
static long defragmentations;

/* A linear congruential generator. Only its high bits are any good. */
int64_t between(int64_t low, int64_t high)
{
    sim.random = sim.random * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((sim.random >> 24) % (uint64_t)(high - low + 1));
}

bool one_in(int odds)
{
    return odds > 0 && between(1, odds) == 1;
}

void trace(const char *format, ...)
{
    va_list args;

    if (!sim.tracing)
        return;
    printf("%9.3f  ", (double)sim.now / 1000);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void expect(bool holds, const char *rule)
{
    if (holds || sim.failed)
        return;
    sim.failed = true;
    printf("seed %" PRIu64 " at %.3fs breaks: %s\n", sim.seed, (double)sim.now / 1000, rule);
}

static bool play(void (*scenario)(void), uint64_t seed, bool tracing)
{
    memset(&sim, 0, sizeof(sim));
    sim.seed = seed;
    sim.random = seed * 0x9e3779b97f4a7c15U;
    sim.tracing = tracing;
    scenario();
    defragmentations += sim.defragmentations;
    return !sim.failed;
}

/* Runners that wait for each other probe often, so fewer seeds play that too. */
static bool run_seed(uint64_t seed, bool tracing)
{
    return play(dry_run, seed, tracing) && (seed % 20 != 0 || play(take_turns, seed, tracing));
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--trace") == 0)
        return !run_seed(strtoull(argv[2], NULL, 10), true);

    uint64_t seeds = argc == 2 || argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t first = argc == 3 ? strtoull(argv[2], NULL, 10) : 1;
    if (seeds == 0) {
        fprintf(stderr, "usage: sim SEEDS [FIRST] | sim --trace SEED\n");
        return 2;
    }
    for (uint64_t seed = first; seed < first + seeds; seed++) {
        if (!run_seed(seed, false)) {
            printf("replay it with: %s --trace %" PRIu64 "\n", argv[0], seed);
            return 1;
        }
    }
    printf("simulation: %" PRIu64 " seeds from %" PRIu64
           " and %ld defragmentations kept every rule\n",
           seeds, first, defragmentations);
    return 0;
}
