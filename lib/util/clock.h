/* The two clocks: one for timeouts, and one for dates. */
#ifndef DFG_CLOCK_H
#define DFG_CLOCK_H

#include <stdint.h>

/* Milliseconds on a clock that never steps back, and that runs on while the machine is suspended.
 */
int64_t dfg_clock_ms(void);
/* The wall clock, in Unix seconds. It can step either way. */
int64_t dfg_now(void);

#endif
