// Device memory and pinned host memory.
#pragma once

#include "devices.h"

using Address = uintptr_t;

// As any float it is a NaN, and as any integer -1.
constexpr int POISON = 0xff;

struct Allocation {
    Address start;
    size_t bytes;
    Context* context;
    bool pinned;
    bool poisoned = false;
    bool open = false;
};

// The live allocation that `address` lies in, or null.
Allocation* allocation_at(Address address);

// Whether the driver ever gave out this address, or one near it.
bool is_driver_address(Address address);

// The live allocation that holds all of the bytes. Else the failure has `code`.
Allocation& allocation_holding(Address address, size_t bytes, int code);

// The same, for memory that kernels of `context` may use.
Allocation& allocation_usable_by(const Context& context, Address address, size_t bytes, int code);

// Device memory is unmapped, so host code that touches it crashes as it would on hardware. Queued
// work opens what it needs, and the stream closes it all again.
void open(Allocation& allocation);
void close_allocations();

void free_allocations(Context& context);
