// What CUDA C has built in, for g++. It includes no system header, so a module compiles quickly.
#pragma once

#include "kernel.h"
#include "shim_maths.h"

// compiler.cpp deals with __global__, __shared__ and __launch_bounds__.
#define __CUDACC_RTC__ 1
#define __device__
#define __host__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = unsigned long;
using ptrdiff_t = long;

// Constant for as long as a thread can tell.
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

// The linker's bounds of the library, and of its zero-initialised data.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

#define SIMULATED_PAIR(name, T)                        \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }
#define SIMULATED_VECTORS(name, T)                           \
    SIMULATED_PAIR(name, T)                                  \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; }; \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIMULATED_VECTORS(uchar, unsigned char)
SIMULATED_VECTORS(ushort, unsigned short)
SIMULATED_VECTORS(int, int)
SIMULATED_VECTORS(uint, unsigned)
SIMULATED_VECTORS(float, float)
SIMULATED_PAIR(double, double)
SIMULATED_PAIR(longlong, long long)
SIMULATED_PAIR(ulonglong, unsigned long long)

namespace simulated {

template <class T>
struct Identity {
    using Type = T;
};
// Keeps an argument out of deduction.
template <class T>
using Same = typename Identity<T>::Type;

inline unsigned lane() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize;
}

// A lane outside the caller's group of `width` gives the caller its own value back.
template <class T>
T shuffle(unsigned mask, T value, unsigned source, int width) {
    union {
        unsigned long long bits;
        T value;
    } slot = {0};
    static_assert(sizeof slot == 8);
    slot.value = value;
    slot.bits = exchange(mask, slot.bits, source / width == lane() / width ? source : lane());
    return slot.value;
}

// Threads take turns, so any update is atomic. It is no race, either.
template <class T, class Update>
__attribute__((no_sanitize_thread, noinline)) T atomically(T* address, Update update) {
    check_atomic(address, sizeof(T));
    T old = *address;
    *address = update(old);
    return old;
}

template <auto kernel, class Type = decltype(kernel)>
struct Entry;

template <auto kernel, class... Arguments>
struct Entry<kernel, void (*)(Arguments...)> {
    static constexpr unsigned arity = sizeof...(Arguments);
    static constexpr Parameter parameters[] = {{sizeof(Arguments), alignof(Arguments)}..., {}};

    template <unsigned... i>
    __attribute__((no_sanitize("thread", "undefined"))) static void run_thread(
        void* const* arguments) {
        kernel(*static_cast<Arguments*>(arguments[i])...);
    }
    static constexpr Kernel describe(const char* name, unsigned max_threads) {
        return {name, run_thread<__integer_pack(arity)...>, max_threads, arity, parameters};
    }
};

template <auto kernel>
constexpr Kernel describe(const char* name, unsigned max_threads) {
    return Entry<kernel>::describe(name, max_threads);
}

constexpr unsigned first(unsigned max_threads, unsigned = 0) { return max_threads; }

}  // namespace simulated

inline void __syncthreads(int line = __builtin_LINE()) { simulated::sync_block(line); }
inline void __syncwarp(unsigned mask = ~0u) { simulated::sync_warp(mask); }
inline void __threadfence() {}

#define SIMULATED_SHUFFLE(name, source)                                         \
    template <class T>                                                          \
    auto name(unsigned mask, T value, unsigned operand, int width = warpSize) { \
        unsigned lane = simulated::lane();                                      \
        return simulated::shuffle(mask, +value, source, width);                 \
    }
SIMULATED_SHUFFLE(__shfl_sync, lane / width * width + operand % width)
SIMULATED_SHUFFLE(__shfl_xor_sync, lane ^ operand)
SIMULATED_SHUFFLE(__shfl_down_sync, lane + operand)
SIMULATED_SHUFFLE(__shfl_up_sync, lane - operand)

#define SIMULATED_ATOMIC(name, result)                                        \
    template <class T>                                                        \
    T name(T* address, simulated::Same<T> value) {                            \
        return simulated::atomically(address, [=](T old) { return result; }); \
    }
SIMULATED_ATOMIC(atomicAdd, old + value)
SIMULATED_ATOMIC(atomicMin, value < old ? value : old)
SIMULATED_ATOMIC(atomicMax, value > old ? value : old)
SIMULATED_ATOMIC(atomicExch, value)

template <class T>
T atomicCAS(T* address, simulated::Same<T> expected, simulated::Same<T> value) {
    return simulated::atomically(address, [=](T old) { return old == expected ? value : old; });
}

template <class T>
T __ldg(const T* address) {
    return *address;
}
