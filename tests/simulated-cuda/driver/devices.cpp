#include "devices.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "memory.h"
#include "modules.h"
#include "streams.h"

namespace {

bool initialised;
auto& visible = *new std::vector<Context>;

// A plain array, since destructors of other thread-locals may still call the driver.
constexpr int MAX_DEPTH = 64;
thread_local Context* context_stack[MAX_DEPTH];
thread_local int depth;

// CUDA_VISIBLE_DEVICES counts up to its first entry that names no device.
void find_visible_devices() {
    int devices = setting("DEVICES", 2);
    const char* chosen = getenv("CUDA_VISIBLE_DEVICES");
    auto add = [](int device) { visible.push_back({int(visible.size()), device}); };
    if (!chosen) {
        for (int device = 0; device < devices; device++) add(device);
        return;
    }
    std::istringstream list(chosen);
    for (int device; list >> device && 0 <= device && device < devices; list.ignore()) add(device);
}

Context& primary(int ordinal) {
    require_initialised();
    if (ordinal < 0 || ordinal >= int(visible.size())) throw Failure{INVALID_DEVICE};
    return visible[ordinal];
}

// An H100's, by CUdevice_attribute.
int attribute_of(const Context& context, int attribute) {
    switch (attribute) {
        case 1 ... 3: return MAX_BLOCK_THREADS;  // threads in a block, and along its x and y
        case 4: return 64;                       // along its z
        case 5: return INT32_MAX;                // blocks along the grid's x
        case 6 ... 7: return 65535;              // along its y and z
        case 8: return MAX_SHARED_BYTES;
        case 10: return WARP;
        case 16: return setting("MULTIPROCESSORS", 132);
        case 17: return setting("WATCHDOG", int64_t{0});
        case 18: return 0;               // integrated
        case 19: return 1;               // can map host memory
        case 20: return 0;               // compute mode
        case 33: return context.device;  // PCI bus
        case 39: return 2048;            // threads on a multiprocessor
        case 41: return 1;               // unified addressing
        case 75: return compute_capability() / 10;
        case 76: return compute_capability() % 10;
    }
    throw Failure{NOT_SUPPORTED, format("device attribute %d is not simulated", attribute)};
}

void release(Context& context) {
    REQUIRE(context.retains > 0, INVALID_CONTEXT, "the context is not retained");
    if (--context.retains > 0) return;
    destroy_streams(context);
    unload_modules(context);
    free_allocations(context);
    context.fault = SUCCESS;
    count("live_contexts", context.device, -1);
}

void push(Context* context) {
    require_alive(context);
    REQUIRE(depth < MAX_DEPTH, INVALID_VALUE, "contexts are pushed and never popped");
    context_stack[depth++] = context;
}

}  // namespace

void require_initialised() { REQUIRE(initialised, NOT_INITIALIZED, "cuInit has not succeeded"); }

void require_alive(const Context* context) {
    require_initialised();
    auto is_it = [&](const Context& other) { return &other == context; };
    REQUIRE(std::ranges::any_of(visible, is_it), INVALID_CONTEXT, "%p is no context", context);
    REQUIRE(context->retains > 0, CONTEXT_IS_DESTROYED, "the context has been released");
}

Context& current_context_even_if_faulted() {
    require_initialised();
    REQUIRE(depth > 0, INVALID_CONTEXT, "the thread has no current context");
    require_alive(context_stack[depth - 1]);
    return *context_stack[depth - 1];
}

Context& current_context() {
    Context& context = current_context_even_if_faulted();
    if (context.fault) throw Failure{context.fault};
    return context;
}

size_t device_bytes() { return setting("MEMORY", int64_t{8} << 30); }
int compute_capability() { return setting("CAPABILITY", 90); }
int driver_version() { return setting("DRIVER_VERSION", 13000); }

extern "C" {

int cuInit(unsigned flags) {
    return enter(__func__, [&] {
        REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
        if (!initialised) find_visible_devices();
        if (visible.empty()) throw Failure{NO_DEVICE};
        initialised = true;
    });
}

// The real NVRTC asks for the driver's private tables, and crashes if it cannot.
int cuGetExportTable(const void**, const void*) { return NOT_SUPPORTED; }

int cuDriverGetVersion(int* version) { ENTRY(*version = driver_version()); }
int cuDeviceGetCount(int* devices) {
    return enter(__func__, [&] {
        require_initialised();
        *devices = visible.size();
    });
}
int cuDeviceGet(int* device, int ordinal) { ENTRY(*device = primary(ordinal).ordinal); }
int cuDeviceTotalMem_v2(size_t* bytes, int device) {
    return enter(__func__, [&] {
        primary(device);
        *bytes = device_bytes();
    });
}

int cuDeviceGetName(char* name, int capacity, int device) {
    ENTRY(snprintf(name, capacity, "Simulated GPU %d", primary(device).device));
}

int cuDeviceGetUuid_v2(char* uuid, int device) {
    ENTRY(std::fill_n(uuid, 16, 1 + primary(device).device));
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    ENTRY(*value = attribute_of(primary(device), attribute));
}

// As between most consumer cards: copies work, and kernels reach only their own device.
int cuDeviceCanAccessPeer(int* can, int device, int peer) {
    return enter(__func__, [&] {
        primary(device);
        primary(peer);
        *can = 0;
    });
}

int cuDevicePrimaryCtxRetain(Context** retained, int device) {
    return enter(__func__, [&] {
        *retained = &primary(device);
        if ((*retained)->retains++ > 0) return;
        count("contexts", (*retained)->device);
        count("live_contexts", (*retained)->device);
    });
}

int cuDevicePrimaryCtxRelease_v2(int device) { ENTRY(release(primary(device))); }

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
    return enter(__func__, [&] {
        *active = primary(device).retains > 0;
        *flags = 0;
    });
}

int cuCtxPushCurrent_v2(Context* context) { ENTRY(push(context)); }

int cuCtxPopCurrent_v2(Context** popped) {
    return enter(__func__, [&] {
        REQUIRE(depth > 0, INVALID_CONTEXT, "the thread has no current context");
        depth--;
        if (popped) *popped = context_stack[depth];
    });
}

int cuCtxSetCurrent(Context* context) {
    return enter(__func__, [&] {
        require_initialised();
        if (depth > 0) depth--;
        if (context) push(context);
    });
}

int cuCtxGetCurrent(Context** context) {
    return enter(__func__, [&] {
        require_initialised();
        *context = depth > 0 ? context_stack[depth - 1] : nullptr;
    });
}

int cuCtxGetDevice(int* device) { ENTRY(*device = current_context_even_if_faulted().ordinal); }
}
