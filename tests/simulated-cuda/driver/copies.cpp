// Copies and memsets, as synchronous as "API synchronization behavior" promises and no more.
#include <algorithm>
#include <cstring>

#include "memory.h"
#include "streams.h"

namespace {

enum Side { HOST, DEVICE };

// The context whose device holds the bytes, or null for host memory.
Context* check_side(Side side, Address address, size_t bytes) {
    REQUIRE(address, INVALID_VALUE, "a pointer is null");
    if (side == HOST && !is_driver_address(address)) return nullptr;
    Allocation& allocation = allocation_holding(address, bytes, INVALID_VALUE);
    REQUIRE(allocation.pinned == (side == HOST), INVALID_VALUE, "%#lx is not %s memory", address,
            side == HOST ? "host" : "device");
    return allocation.pinned ? nullptr : allocation.context;
}

// Checks again when the work runs, since the memory may have been freed by then.
void* reach(Address address, size_t bytes) {
    if (is_driver_address(address)) open(allocation_holding(address, bytes, ILLEGAL_ADDRESS));
    return (void*)address;
}

void copy(Side to_side, Address to, Side from_side, Address from, size_t bytes, Handle handle) {
    Stream& stream = stream_of(handle);
    if (bytes == 0) return;
    Context* target = check_side(to_side, to, bytes);
    Context* source = check_side(from_side, from, bytes);
    REQUIRE(to + bytes <= from || from + bytes <= to, INVALID_VALUE, "source and target overlap");
    const char* kind = !source            ? "host_to_device"
                       : !target          ? "device_to_host"
                       : source == target ? "device_to_device"
                                          : "peer";
    int device = (target ? target : source)->device;
    bool pageable = !is_driver_address(from) || !is_driver_address(to);

    // Pageable memory is staged before the call returns; pinned memory is read when the copy runs.
    std::optional<std::string> staged;
    if (!is_driver_address(from) && !stream.capture) staged.emplace((const char*)from, bytes);
    enqueue(stream, [=, staged = std::move(staged)] {
        memcpy(reach(to, bytes), staged ? staged->data() : reach(from, bytes), bytes);
        count(kind, device);
        count("pageable_copies", device, pageable);
    });
}

void copy_peer(Address to, Context* target, Address from, Context* source, size_t bytes,
               Handle stream) {
    require_alive(target);
    require_alive(source);
    REQUIRE(!stream_of(stream).capture, STREAM_CAPTURE_UNSUPPORTED,
            "a peer copy cannot be captured");
    REQUIRE(bytes == 0 || (check_side(DEVICE, to, bytes) == target &&
                           check_side(DEVICE, from, bytes) == source),
            INVALID_VALUE, "a pointer is not of the context that is given with it");
    copy(DEVICE, to, DEVICE, from, bytes, stream);
}

template <class T>
void fill(Address address, T value, size_t elements, Handle handle) {
    Stream& stream = stream_of(handle);
    size_t bytes = elements * sizeof(T);
    if (bytes == 0) return;
    REQUIRE(address % sizeof(T) == 0, INVALID_VALUE, "%#lx is misaligned", address);
    allocation_usable_by(*stream.context, address, bytes, INVALID_VALUE);
    enqueue(stream, [=] { std::fill_n(static_cast<T*>(reach(address, bytes)), elements, value); });
}

}  // namespace

extern "C" {

int cuMemcpyHtoDAsync_v2(Address to, Address from, size_t bytes, Handle stream) {
    ENTRY(copy(DEVICE, to, HOST, from, bytes, stream));
}

int cuMemcpyDtoHAsync_v2(Address to, Address from, size_t bytes, Handle stream) {
    ENTRY(copy(HOST, to, DEVICE, from, bytes, stream));
}

int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, Handle stream) {
    ENTRY(copy(DEVICE, to, DEVICE, from, bytes, stream));
}

int cuMemcpyPeerAsync(Address to, Context* target, Address from, Context* source, size_t bytes,
                      Handle stream) {
    ENTRY(copy_peer(to, target, from, source, bytes, stream));
}

// From pageable memory this returns once the bytes are staged, which may be before they arrive.
int cuMemcpyHtoD_v2(Address to, Address from, size_t bytes) {
    return enter(__func__, [&] {
        copy(DEVICE, to, HOST, from, bytes, 0);
        if (is_driver_address(from)) synchronise(stream_of(0));
    });
}

int cuMemcpyDtoH_v2(Address to, Address from, size_t bytes) {
    return enter(__func__, [&] {
        copy(HOST, to, DEVICE, from, bytes, 0);
        synchronise(stream_of(0));
    });
}

int cuMemcpyDtoD_v2(Address to, Address from, size_t bytes) {
    ENTRY(copy(DEVICE, to, DEVICE, from, bytes, 0));
}

int cuMemsetD8Async(Address to, uint8_t value, size_t elements, Handle stream) {
    ENTRY(fill(to, value, elements, stream));
}

int cuMemsetD32Async(Address to, uint32_t value, size_t elements, Handle stream) {
    ENTRY(fill(to, value, elements, stream));
}

int cuMemsetD8_v2(Address to, uint8_t value, size_t elements) {
    ENTRY(fill(to, value, elements, 0));
}
}
