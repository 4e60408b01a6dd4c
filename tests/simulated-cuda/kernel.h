// What a compiled module and the driver know of each other. It includes nothing, for speed.
#pragma once

struct uint3 { unsigned x, y, z; };

namespace simulated {

struct Parameter { unsigned bytes, alignment; };

struct Kernel {
    const char* name;
    void (*run_thread)(void* const* arguments);
    unsigned max_threads;
    unsigned arity;
    const Parameter* parameters;
};

struct Library {
    const Kernel* kernels;  // ends with one that has no name
    char *start, *shared_start, *shared_end;
};

void sync_block(int line);
void sync_warp(unsigned mask);

// Every lane offers `bits`, and gets those of the lane `source`.
unsigned long long exchange(unsigned mask, unsigned long long bits, unsigned source);

void check_atomic(void* address, unsigned long bytes);

}  // namespace simulated
