/* What a program can tell capsweep: which parts of a run to measure, and what its own allocators do. */
#pragma once

/* Bracket the region of interest, to leave set-up and warm-up out of the report. */
void capsweep_region_begin(void);
void capsweep_region_end(void);

typedef unsigned long capsweep_request_t;

/*
 * Bracket one request, for the report's latency percentiles. Any thread may end it. A client that sends on a schedule
 * says how late it already is, so that a pause counts against every request that it held up; others pass 0.
 */
capsweep_request_t capsweep_request_begin(unsigned long nanoseconds_late);
void capsweep_request_end(capsweep_request_t request);

/*
 * Put the blocks of the program's own allocator under the strategy, as those of malloc are. `arena` is the allocator's
 * pointer to its memory, with the block's address. The result is bounded to `size` bytes, and has the strategy's colour
 * or version. If the memory is still in quarantine, the call waits for an epoch. They return NULL or -1 with errno.
 */
void *capsweep_pool_hand_out(void *arena, __SIZE_TYPE__ size);
int capsweep_pool_take_back(void *block);
