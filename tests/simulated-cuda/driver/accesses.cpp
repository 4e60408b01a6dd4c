#include "accesses.h"

#include <cstring>

#include "memory.h"

alignas(16) unsigned char dynamic_shared[MAX_SHARED_BYTES];

namespace {

struct Range {
    Address start = 0;
    size_t bytes = 0;

    bool holds(Address address, size_t size) const {
        return address - start < bytes && address - start + size <= bytes;
    }
};

struct Access { uint64_t time : 48, thread : 16; };

// What last happened to a byte of shared memory. Two readers suffice to find one that is not the
// next writer.
struct History { Access write, read, read_by_another; };

enum Kind { READ, WRITE, ATOMIC };

const Context* context;
Range library, static_shared, launch_shared;
auto& known_allocations = *new std::vector<Range>;
auto& histories = *new std::vector<History>;

// The clock ticks at each barrier.
uint64_t now, block_barrier_time, warp_barrier_times[MAX_BLOCK_THREADS / WARP];

void check_ordered(Access earlier, const char* now_does, const char* other_did) {
    if (earlier.time < block_barrier_time || earlier.thread == running_thread) return;
    unsigned warp = running_thread / WARP;
    if (earlier.thread / WARP == warp && earlier.time < warp_barrier_times[warp]) return;
    fault(LAUNCH_FAILED,
          format("race: it %s shared memory that thread %u %s, with no barrier between", now_does,
                 unsigned(earlier.thread), other_did));
}

// Several threads may write one place: CUDA promises that one of them wins.
void check_shared(size_t offset, size_t bytes, Kind kind) {
    if (kind == ATOMIC) return;
    Access access{now, running_thread};
    for (size_t at = offset; at < offset + bytes; at += 4) {
        History& history = histories[at];
        if (kind == WRITE) {
            check_ordered(history.read, "writes", "read");
            check_ordered(history.read_by_another, "writes", "read");
            history.write = access;
        } else {
            check_ordered(history.write, "reads", "wrote");
            if (history.read.thread != running_thread) history.read_by_another = history.read;
            history.read = access;
        }
    }
}

void admit(Allocation& allocation) {
    open(allocation);
    known_allocations.push_back({allocation.start, allocation.bytes});
}

[[gnu::noinline]] void check_unknown(Address address, size_t bytes, Kind kind) {
    std::string reason = "beyond the launch's dynamic shared memory";
    try {
        if (!Range{Address(dynamic_shared), sizeof dynamic_shared}.holds(address, 1))
            return admit(allocation_usable_by(*context, address, bytes, ILLEGAL_ADDRESS));
    } catch (const Failure& failure) {
        reason = failure.reason;
    }
    fault(ILLEGAL_ADDRESS,
          format("%s of %zu bytes: %s", kind == READ ? "load" : "store", bytes, reason.c_str()));
}

[[gnu::always_inline]] inline void check(Address address, size_t bytes, Kind kind) {
    if (address - Address(stacks) < sizeof stacks) return;
    if (static_shared.holds(address, bytes))
        return check_shared(MAX_SHARED_BYTES + address - static_shared.start, bytes, kind);
    if (launch_shared.holds(address, bytes))
        return check_shared(address - launch_shared.start, bytes, kind);
    for (const Range& allocation : known_allocations)
        if (allocation.holds(address, bytes)) return;
    if (kind != READ || !library.holds(address, bytes)) check_unknown(address, bytes, kind);
}

// How the undefined-behaviour instrumentation's records begin.
struct Location {
    const char* file;
    unsigned line, column;
};

}  // namespace

void begin_kernel(const Launch& launch) {
    auto range = [](const void* start, const void* end) {
        return Range{Address(start), Address(end) - Address(start)};
    };
    context = launch.context;
    library = range(launch.library->start, launch.library->shared_start);
    static_shared = range(launch.library->shared_start, launch.library->shared_end);
    launch_shared = {Address(dynamic_shared), launch.shared_bytes};
    histories.resize(std::max(histories.size(), MAX_SHARED_BYTES + static_shared.bytes));
    // g++ does not instrument every access (not memcpy's), so what the arguments point at is
    // opened.
    known_allocations.clear();
    for (uint64_t word : launch.arguments)
        if (Allocation* allocation = allocation_at(word);
            allocation && allocation->context == context)
            admit(*allocation);
}

void begin_block() {
    for (Range shared : {static_shared, launch_shared})
        memset((void*)shared.start, POISON, shared.bytes);
    note_block_barrier();
}

void note_block_barrier() { block_barrier_time = ++now; }
void note_warp_barrier(unsigned warp) { warp_barrier_times[warp] = ++now; }

void simulated::check_atomic(void* address, size_t bytes) {
    check(Address(address), bytes, ATOMIC);
}

// What g++'s instrumentation calls.
extern "C" {

#define HOOKS(bytes)                                                          \
    void __tsan_read##bytes(Address address) { check(address, bytes, READ); } \
    void __tsan_write##bytes(Address address) { check(address, bytes, WRITE); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(Address address, size_t bytes) { check(address, bytes, READ); }
void __tsan_write_range(Address address, size_t bytes) { check(address, bytes, WRITE); }
void __tsan_init() {}

void __ubsan_handle_type_mismatch_v1(const Location* at, Address address) {
    fault(MISALIGNED_ADDRESS, format("line %u: %#lx is misaligned", at->line, address));
}

void __ubsan_handle_out_of_bounds(const Location* at, long index) {
    fault(ILLEGAL_ADDRESS, format("line %u: index %ld is outside the array", at->line, index));
}

// Hardware gives an unspecified result, and this CPU would kill the process.
void __ubsan_handle_divrem_overflow(const Location* at) {
    fault(LAUNCH_FAILED, format("line %u: integer division by zero", at->line));
}
}
