#include "api.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstring>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

namespace {

constexpr const char* COUNTERS[] = {
    "contexts",        "live_contexts",    "streams",          "modules",
    "host_to_device",  "device_to_host",   "device_to_device", "peer",
    "pageable_copies", "launches",         "graph_launches",   "gemms",
    "tf32_gemms",      "synchronisations", "allocations",      "allocated_bytes",
    "pinned_bytes",    "compilations",     "captures"};
constexpr int DIGITS = 15;

// The text of the counts file, mapped so that it is always current.
char* counts() {
    static char* const mapped = [] {
        std::string text;
        for (const char* name : COUNTERS)
            for (int device = 0; device < std::max<int64_t>(2, setting("DEVICES", 2)); device++)
                text += format("%s %d %0*d\n", name, device, DIGITS, 0);
        std::string path = format("%s/%d.counts", setting("DIR", ".").c_str(), getpid());
        std::ofstream(path) << text;
        int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
        void* memory = mmap(nullptr, text.size() + 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (memory == MAP_FAILED) {
            perror(path.c_str());
            abort();
        }
        close(file);
        return static_cast<char*>(memory);
    }();
    return mapped;
}

// SIMULATED_CUDA_FAIL lists NAME:CODE[:FIRST[:LAST]].
void inject_failure(const char* name) {
    static auto& calls = *new std::map<std::string, long>;
    std::string rules = setting("FAIL", "");
    if (rules.empty()) return;
    long call = ++calls[name];
    std::istringstream list(rules);
    for (std::string rule; getline(list, rule, ',');) {
        char target[64];
        int code;
        long first = 1, last = INT64_MAX;
        REQUIRE(sscanf(rule.c_str(), "%63[^:]:%d:%ld:%ld", target, &code, &first, &last) >= 2,
                INVALID_VALUE, "SIMULATED_CUDA_FAIL has the malformed rule '%s'", rule.c_str());
        bool named = strcmp(name, target) == 0 || name == std::string(target) + "_v2";
        if (named && first <= call && call <= last) throw Failure{code};
    }
}

// SIMULATED_CUDA_DELAY is NAME:MILLISECONDS. The wait holds no lock, so other threads go on.
void inject_delay(const char* name) {
    std::string rule = setting("DELAY", ""), start = std::string(name) + ":";
    if (!rule.starts_with(start)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stol(rule.substr(start.size()))));
}

}  // namespace

std::string format(const char* pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char* text;
    if (vasprintf(&text, pattern, arguments) < 0) abort();
    va_end(arguments);
    return std::unique_ptr<char, void (*)(void*)>(text, free).get();
}

void report_misuse(const char* where, const std::string& reason) {
    std::string line = format("simulated CUDA: %s: %s\n", where, reason.c_str());
    fputs(line.c_str(), stderr);
    std::ofstream(setting("DIR", ".") + "/misuses", std::ios::app) << line;
}

int enter(const char* name, const std::function<void()>& body) {
    inject_delay(name);
    static std::mutex lock;
    std::lock_guard guard(lock);
    counts();
    try {
        inject_failure(name);
        body();
        return SUCCESS;
    } catch (const Failure& failure) {
        if (!failure.reason.empty()) report_misuse(name, failure.reason);
        return failure.code;
    }
}

Handle fresh_handle() {
    static Handle last = 0x1000;
    return last += 16;
}

std::string setting(const char* name, const char* otherwise) {
    const char* value = getenv(format("SIMULATED_CUDA_%s", name).c_str());
    return value ? value : otherwise;
}

int64_t setting(const char* name, int64_t otherwise) {
    std::string value = setting(name, "");
    return value.empty() ? otherwise : atoll(value.c_str());
}

void count(const char* name, int device, int64_t amount) {
    std::string label = format("%s %d ", name, device);
    char* line = counts();
    while (strncmp(line, label.c_str(), label.size()) != 0) line = strchr(line, '\n') + 1;
    char* digits = line + label.size();
    memcpy(digits, format("%0*lld", DIGITS, atoll(digits) + amount).c_str(), DIGITS);
}

namespace {

int name_error(int code, const char** name) {
#define NAMED(result) \
    case result: *name = "CUDA_ERROR_" #result; return SUCCESS
    // Results that only an injected failure gives.
    enum {
        STUB_LIBRARY = 34,
        DEVICE_UNAVAILABLE = 46,
        ECC_UNCORRECTABLE = 214,
        LAUNCH_OUT_OF_RESOURCES = 701,
        SYSTEM_DRIVER_MISMATCH = 803,
        UNKNOWN = 999
    };
    switch (code) {
        NAMED(INVALID_VALUE);
        NAMED(OUT_OF_MEMORY);
        NAMED(NOT_INITIALIZED);
        NAMED(STUB_LIBRARY);
        NAMED(DEVICE_UNAVAILABLE);
        NAMED(NO_DEVICE);
        NAMED(INVALID_DEVICE);
        NAMED(INVALID_IMAGE);
        NAMED(INVALID_CONTEXT);
        NAMED(NO_BINARY_FOR_GPU);
        NAMED(ECC_UNCORRECTABLE);
        NAMED(UNSUPPORTED_PTX_VERSION);
        NAMED(INVALID_HANDLE);
        NAMED(ILLEGAL_STATE);
        NAMED(NOT_FOUND);
        NAMED(NOT_READY);
        NAMED(ILLEGAL_ADDRESS);
        NAMED(LAUNCH_OUT_OF_RESOURCES);
        NAMED(CONTEXT_IS_DESTROYED);
        NAMED(MISALIGNED_ADDRESS);
        NAMED(LAUNCH_FAILED);
        NAMED(NOT_SUPPORTED);
        NAMED(SYSTEM_DRIVER_MISMATCH);
        NAMED(STREAM_CAPTURE_UNSUPPORTED);
        NAMED(STREAM_CAPTURE_INVALIDATED);
        NAMED(STREAM_CAPTURE_IMPLICIT);
        NAMED(STREAM_CAPTURE_WRONG_THREAD);
        NAMED(UNKNOWN);
    }
    *name = code == SUCCESS ? "CUDA_SUCCESS" : nullptr;
    return *name ? SUCCESS : INVALID_VALUE;
}

}  // namespace

extern "C" {
int cuGetErrorName(int code, const char** name) { return name_error(code, name); }
int cuGetErrorString(int code, const char** text) { return name_error(code, text); }
}
