// Checks each load and store of a kernel: its bounds, its alignment, and races in shared memory.
#pragma once

#include "threads.h"

void begin_kernel(const Launch& launch);

// Poisons shared memory.
void begin_block();

// What came before these is ordered against what comes after.
void note_block_barrier();
void note_warp_barrier(unsigned warp);
