// What every entry point shares: results, the lock, handles, settings and counters.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

// CUresult.
enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    CONTEXT_IS_DESTROYED = 709,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
    STREAM_CAPTURE_UNSUPPORTED = 900,
    STREAM_CAPTURE_INVALIDATED = 901,
    STREAM_CAPTURE_IMPLICIT = 906,
    STREAM_CAPTURE_WRONG_THREAD = 908,
};

// Ends a call with `code`. One with a reason is the caller's bug, and is reported as a misuse; one
// without is an answer that a correct program may get, such as "out of memory".
struct Failure {
    int code;
    std::string reason = {};
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

#define REQUIRE(condition, code, ...) \
    ((condition) ? void() : throw Failure{code, format(__VA_ARGS__)})

// Prints the reason, and notes it for scripts/with-simulated-cuda, in case the caller drops it.
void report_misuse(const char* where, const std::string& reason);

// Runs the body of the entry point `name` under the one lock, unless a failure is to be injected.
int enter(const char* name, const std::function<void()>& body);

#define ENTRY(...) return enter(__func__, [&] { __VA_ARGS__; })

// Handles are never reused, so a stale one is always noticed.
using Handle = uintptr_t;
Handle fresh_handle();

template <class T>
struct Handles {
    const char* kind;
    int unknown = INVALID_HANDLE;
    // Never destroyed: other threads may still call while the process exits.
    std::map<Handle, std::shared_ptr<T>>& live = *new std::map<Handle, std::shared_ptr<T>>;

    Handle add(T object) {
        return live.emplace(fresh_handle(), std::make_shared<T>(std::move(object))).first->first;
    }
    const std::shared_ptr<T>& share(Handle handle) const {
        auto found = live.find(handle);
        REQUIRE(found != live.end(), unknown, "%#lx is no live %s", handle, kind);
        return found->second;
    }
    T& operator[](Handle handle) const { return *share(handle); }
    void remove(Handle handle) {
        share(handle);
        live.erase(handle);
    }
};

// The environment variable SIMULATED_CUDA_<name>.
std::string setting(const char* name, const char* otherwise);
int64_t setting(const char* name, int64_t otherwise);

// Adds to a line of the counts file.
void count(const char* name, int device, int64_t amount = 1);
