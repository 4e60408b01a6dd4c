#include "memory.h"

#include <sys/mman.h>

#include <cstring>
#include <vector>

#include "streams.h"

namespace {

constexpr size_t PAGE = 4096, ALIGNMENT = 256, ADDRESS_SPACE = size_t{1} << 42;
constexpr int RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

auto& allocations = *new std::map<Address, Allocation>;
auto& opened = *new std::vector<Allocation*>;

// Addresses are never reused, so that any use after a free is noticed.
const Address first_address = Address(mmap(nullptr, ADDRESS_SPACE, PROT_NONE, RESERVE, -1, 0));
Address next_address = first_address;

// An allocation starts a little way into its pages, to be aligned no better than is promised.
void* pages_of(const Allocation& allocation) { return (void*)(allocation.start - ALIGNMENT); }
size_t page_bytes(size_t bytes) { return (ALIGNMENT + bytes + PAGE - 1) / PAGE * PAGE; }

void protect(Allocation& allocation, bool open) {
    int access = open ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (mprotect(pages_of(allocation), page_bytes(allocation.bytes), access) != 0) {
        perror("simulated CUDA: mprotect");
        abort();
    }
    allocation.open = open;
}

void account(const Allocation& allocation, int64_t bytes) {
    count(allocation.pinned ? "pinned_bytes" : "allocated_bytes", allocation.context->device,
          bytes);
    if (!allocation.pinned) allocation.context->allocated_bytes += bytes;
}

Address allocate(size_t bytes, bool pinned) {
    Context& context = current_context();
    forbid_during_capture();
    REQUIRE(bytes > 0, INVALID_VALUE, "0 bytes cannot be allocated");
    size_t available = device_bytes() - context.allocated_bytes;
    if (pinned) available = setting("PINNED_MEMORY", int64_t{8} << 30);
    if (bytes > available || !is_driver_address(next_address + page_bytes(bytes)))
        throw Failure{OUT_OF_MEMORY};
    Address start = next_address + ALIGNMENT;
    next_address += page_bytes(bytes) + 16 * PAGE;
    Allocation& allocation = allocations[start] = {start, bytes, &context, pinned};
    account(allocation, bytes);
    if (pinned) open(allocation);
    else count("allocations", context.device);
    return start;
}

void discard(Allocation& allocation) {
    account(allocation, -allocation.bytes);
    mmap(pages_of(allocation), page_bytes(allocation.bytes), PROT_NONE, RESERVE | MAP_FIXED, -1, 0);
    allocations.erase(Address(allocation.start));
}

void free_allocation(Address address, bool pinned) {
    current_context_even_if_faulted();
    forbid_during_capture();
    if (!address) return;
    Allocation* allocation = allocation_at(address);
    REQUIRE(allocation && allocation->start == address && allocation->pinned == pinned,
            INVALID_VALUE, "%#lx starts no live allocation of this kind", address);
    // The real driver waits for the device here too.
    finish_streams(*allocation->context);
    discard(*allocation);
}

// By CUpointer_attribute. Memory that the driver does not know has null attributes.
void pointer_attribute(void* value, int attribute, Address address) {
    const Allocation* found = allocation_at(address);
    auto give = [&](auto answer) { memcpy(value, &answer, sizeof answer); };
    switch (attribute) {
        case 1: return give(found ? found->context : nullptr);
        case 2: return give(!found ? 0 : found->pinned ? 1 : 2);  // memory type
        case 3: return give(found ? address : 0);                 // device pointer
        case 8: return give(0);                                   // is managed
        case 9: return give(found ? found->context->ordinal : -2);
        case 11: return give(found ? found->start : 0);
        case 12: return give(found ? found->bytes : 0);
    }
    throw Failure{NOT_SUPPORTED, format("pointer attribute %d is not simulated", attribute)};
}

}  // namespace

Allocation* allocation_at(Address address) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    Allocation& allocation = std::prev(after)->second;
    return address - allocation.start < allocation.bytes ? &allocation : nullptr;
}

bool is_driver_address(Address address) { return address - first_address < ADDRESS_SPACE; }

Allocation& allocation_holding(Address address, size_t bytes, int code) {
    REQUIRE(is_driver_address(address), code, "%#lx is not device or pinned memory", address);
    Allocation* allocation = allocation_at(address);
    REQUIRE(allocation, code, "%#lx is out of bounds, or has been freed", address);
    size_t offset = address - allocation->start;
    REQUIRE(bytes <= allocation->bytes - offset, code,
            "%zu bytes at offset %zu overrun an allocation of %zu", bytes, offset,
            allocation->bytes);
    return *allocation;
}

Allocation& allocation_usable_by(const Context& context, Address address, size_t bytes, int code) {
    Allocation& allocation = allocation_holding(address, bytes, code);
    REQUIRE(allocation.pinned || allocation.context == &context, code,
            "device %d uses memory of device %d", context.ordinal, allocation.context->ordinal);
    return allocation;
}

void open(Allocation& allocation) {
    if (allocation.open) return;
    protect(allocation, true);
    if (!allocation.pinned) opened.push_back(&allocation);
    if (!allocation.poisoned) memset((void*)allocation.start, POISON, allocation.bytes);
    allocation.poisoned = true;
}

void close_allocations() {
    for (Allocation* allocation : opened) protect(*allocation, false);
    opened.clear();
}

void free_allocations(Context& context) {
    for (auto next = allocations.begin(); next != allocations.end();) {
        Allocation& allocation = next++->second;
        if (allocation.context == &context) discard(allocation);
    }
}

extern "C" {

int cuMemAlloc_v2(Address* address, size_t bytes) { ENTRY(*address = allocate(bytes, false)); }
int cuMemAllocHost_v2(Address* address, size_t bytes) { ENTRY(*address = allocate(bytes, true)); }
int cuMemHostAlloc(Address* address, size_t bytes, unsigned) {
    ENTRY(*address = allocate(bytes, true));
}
int cuMemFree_v2(Address address) { ENTRY(free_allocation(address, false)); }
int cuMemFreeHost(Address address) { ENTRY(free_allocation(address, true)); }

int cuMemHostGetDevicePointer_v2(Address* device, Address host, unsigned) {
    return enter(__func__, [&] {
        current_context();
        REQUIRE(allocation_holding(host, 1, INVALID_VALUE).pinned, INVALID_VALUE,
                "it is not pinned");
        *device = host;
    });
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
    return enter(__func__, [&] {
        *total = device_bytes();
        *free = *total - current_context().allocated_bytes;
    });
}

int cuMemGetAddressRange_v2(Address* start, size_t* bytes, Address address) {
    return enter(__func__, [&] {
        current_context();
        const Allocation* allocation = allocation_at(address);
        if (!allocation) throw Failure{NOT_FOUND};
        if (start) *start = allocation->start;
        if (bytes) *bytes = allocation->bytes;
    });
}

int cuPointerGetAttribute(void* value, int attribute, Address address) {
    return enter(__func__, [&] {
        require_initialised();
        if (!allocation_at(address)) throw Failure{INVALID_VALUE};
        pointer_attribute(value, attribute, address);
    });
}

int cuPointerGetAttributes(unsigned many, const int* attributes, void** values, Address address) {
    return enter(__func__, [&] {
        require_initialised();
        for (unsigned i = 0; i < many; i++) pointer_attribute(values[i], attributes[i], address);
    });
}
}
