// Runs a kernel: block after block, and a block's threads in turns.
#pragma once

#include <vector>

#include "../kernel.h"
#include "devices.h"

struct Launch {
    Context* context;
    const simulated::Library* library;
    const simulated::Kernel* kernel;
    uint3 grid, block;
    unsigned shared_bytes;
    std::vector<uint64_t> arguments = {};  // packed
    std::vector<size_t> offsets = {};
};

// Throws the Failure of the first thread that faults.
void run_grid(const Launch& launch);

// The running thread's number in its block.
extern unsigned running_thread;

// The threads' stacks, which are their local memory.
constexpr size_t STACK_BYTES = (128 << 10) + 192;  // no power of two, to spare the CPU's caches
extern char stacks[MAX_BLOCK_THREADS][STACK_BYTES];

// Abandons the kernel, from one of its threads.
[[noreturn]] void fault(int code, const std::string& reason);
