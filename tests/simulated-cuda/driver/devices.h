// Devices and their primary contexts.
#pragma once

#include "api.h"

constexpr unsigned MAX_BLOCK_THREADS = 1024, WARP = 32, MAX_SHARED_BYTES = 48 << 10;

struct Context {
    int ordinal;  // among the visible devices
    int device;   // among all devices, as in the counts
    int retains = 0;
    int fault = SUCCESS;  // a kernel's fault stays until the context is destroyed
    size_t allocated_bytes = 0;
};

void require_initialised();

// The calling thread's context, which must be alive and have no fault.
Context& current_context();
// The same for calls that clean up, which a fault does not stop.
Context& current_context_even_if_faulted();
void require_alive(const Context* context);

size_t device_bytes();
int compute_capability();  // 90 for sm_90
int driver_version();      // 13000 for CUDA 13.0
