#include "modules.h"

#include <dlfcn.h>

#include <cstring>

#include "compiler.h"
#include "streams.h"
#include "threads.h"

namespace {

constexpr size_t MAX_ARGUMENT_BYTES = 4096;

struct Module {
    Context* context;
    const simulated::Library* library;
};
Handles<Module> modules{"module"};

struct Function {
    Handle module;
    const simulated::Kernel* kernel;
};
Handles<Function> functions{"function"};

// A cubin runs on later minor versions of its architecture, and PTX on any later one.
void check_compatible(const Image& image) {
    int device = compute_capability();
    if (image.architecture > device || (!image.is_ptx && image.architecture / 10 != device / 10))
        throw Failure{NO_BINARY_FOR_GPU};
    if (image.is_ptx && image.nvrtc_version > driver_version())
        throw Failure{UNSUPPORTED_PTX_VERSION};
    if (image.nvrtc_version / 1000 > driver_version() / 1000) throw Failure{INVALID_IMAGE};
}

Handle load(const char* bytes) {
    Context& context = current_context();
    Image image = Image::parse(bytes);
    check_compatible(image);
    Compiled compiled = compile(miscompiled(image.source));
    if (compiled.library.empty()) throw Failure{INVALID_IMAGE};
    void* library = dlopen(compiled.library.c_str(), RTLD_NOW);
    REQUIRE(library, INVALID_IMAGE, "%s", dlerror());
    count("modules", context.device);
    return modules.add({&context, (const simulated::Library*)dlsym(library, "simulated_library")});
}

Handle find_function(Handle module, const char* name) {
    for (auto* kernel = modules[module].library->kernels; kernel->name; kernel++)
        if (strcmp(kernel->name, name) == 0) return functions.add({module, kernel});
    throw Failure{NOT_FOUND};
}

void check_limits(const Launch& launch) {
    auto [grid, block, name] = std::tuple(launch.grid, launch.block, launch.kernel->name);
    REQUIRE(grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535, INVALID_VALUE,
            "%s: a grid cannot be %u x %u x %u", name, grid.x, grid.y, grid.z);
    unsigned limit = std::min(MAX_BLOCK_THREADS, launch.kernel->max_threads);
    REQUIRE(block.x - 1 < limit && block.y - 1 < limit && block.z - 1 < 64 &&
                block.x * block.y * block.z <= limit,
            INVALID_VALUE, "%s: a block of at most %u threads cannot be %u x %u x %u", name, limit,
            block.x, block.y, block.z);
    // Whose the static shared memory is, is known only if the module has no other kernel.
    const simulated::Library& library = *launch.library;
    size_t bytes = launch.shared_bytes;
    if (bytes && !library.kernels[1].name) bytes += library.shared_end - library.shared_start;
    REQUIRE(bytes <= MAX_SHARED_BYTES, INVALID_VALUE, "%s: %zu bytes of shared memory are too many",
            name, bytes);
}

// Arguments come as a pointer to each, or packed in a buffer that `extra` gives with its size.
void copy_arguments(Launch& launch, char** pointers, void** extra) {
    const simulated::Kernel& kernel = *launch.kernel;
    size_t bytes = 0;
    for (unsigned i = 0; i < kernel.arity; i++) {
        auto [size, alignment] = kernel.parameters[i];
        launch.offsets.push_back((bytes + alignment - 1) / alignment * alignment);
        bytes = launch.offsets.back() + size;
    }
    REQUIRE(bytes <= MAX_ARGUMENT_BYTES, INVALID_VALUE, "%s takes %zu bytes of arguments",
            kernel.name, bytes);
    REQUIRE(bytes == 0 || !pointers != !extra, INVALID_VALUE, "give either kernelParams or extra");
    launch.arguments.resize((bytes + 7) / 8);
    char* packed = reinterpret_cast<char*>(launch.arguments.data());

    if (extra) {
        std::map<uintptr_t, void*> given;
        for (; *extra; extra += 2) given[uintptr_t(extra[0])] = extra[1];
        constexpr uintptr_t BUFFER = 1, SIZE = 2;
        size_t size = given[BUFFER] && given[SIZE] ? *static_cast<size_t*>(given[SIZE]) : 0;
        REQUIRE(size == bytes, INVALID_VALUE, "%s takes %zu bytes of arguments, not %zu",
                kernel.name, bytes, size);
        memcpy(packed, given[BUFFER], bytes);
        return;
    }
    for (unsigned i = 0; i < kernel.arity; i++) {
        size_t size = kernel.parameters[i].bytes;
        REQUIRE(pointers[i], INVALID_VALUE, "%s: argument %u is missing", kernel.name, i);
        // Nothing tells an argument's size, but it must at least end before the next one starts.
        size_t room = i + 1 < kernel.arity ? pointers[i + 1] - pointers[i] : 0;
        REQUIRE(room == 0 || room >= size, INVALID_VALUE,
                "%s: argument %u needs %zu bytes, and has %zu", kernel.name, i, size, room);
        memcpy(packed + launch.offsets[i], pointers[i], size);
    }
}

}  // namespace

void unload_modules(Context& context) {
    auto is_of_context = [&](auto& entry) { return entry.second->context == &context; };
    count("modules", context.device, -std::erase_if(modules.live, is_of_context));
}

extern "C" {

int cuModuleLoadData(Handle* module, const char* image) { ENTRY(*module = load(image)); }

int cuModuleUnload(Handle module) {
    return enter(__func__, [&] {
        Context& context = current_context_even_if_faulted();
        REQUIRE(modules[module].context == &context, INVALID_CONTEXT,
                "the module is of another context");
        forbid_during_capture();
        finish_streams(context);
        modules.remove(module);
        count("modules", context.device, -1);
    });
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
    return enter(__func__, [&] {
        current_context();
        *function = find_function(module, name);
    });
}

int cuLaunchKernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Handle stream_handle, char** pointers, void** extra) {
    return enter(__func__, [&] {
        Stream& stream = stream_of(stream_handle);
        Function function = functions[handle];
        Module module = modules[function.module];
        REQUIRE(module.context == stream.context, INVALID_HANDLE,
                "%s was loaded in another context", function.kernel->name);
        Launch launch{module.context,
                      module.library,
                      function.kernel,
                      {grid_x, grid_y, grid_z},
                      {block_x, block_y, block_z},
                      shared_bytes};
        check_limits(launch);
        copy_arguments(launch, pointers, extra);
        count("launches", stream.context->device);
        enqueue(stream, [=] {
            modules.share(function.module);  // A graph may outlive the module.
            run_grid(launch);
        });
    });
}
}
