// Checks that the simulator computes what it should, and refuses what hardware would get wrong.
// Each case runs in a process of its own, since a fault stays.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <vector>

#include "../driver/memory.h"

extern "C" {
int cuInit(unsigned), cuDeviceGetCount(int*), cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*), cuStreamCreate(Handle*, unsigned), cuStreamSynchronize(Handle);
int cuMemAlloc_v2(float**, size_t), cuMemAllocHost_v2(float**, size_t), cuMemFree_v2(float*);
int cuMemcpyHtoDAsync_v2(float*, const float*, size_t, Handle);
int cuMemcpyDtoHAsync_v2(float*, const float*, size_t, Handle);
int cuModuleLoadData(Handle*, const char*), cuModuleGetFunction(Handle*, Handle, const char*);
int cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void**, void**);
int cuStreamBeginCapture_v2(Handle, int), cuStreamEndCapture(Handle, Handle*);
int cuGraphInstantiateWithFlags(Handle*, Handle, uint64_t), cuGraphLaunch(Handle, Handle);
int nvrtcCreateProgram(Handle*, const char*, const char*, int, void*, void*);
int nvrtcCompileProgram(Handle, int, const char**), nvrtcGetCUBINSize(Handle, size_t*);
int nvrtcGetCUBIN(Handle, char*), cublasCreate_v2(Handle*), cublasSetStream_v2(Handle, Handle);
int cublasGemmEx(Handle, int, int, int, int, int, const float*, float*, int, int, float*, int, int,
                 const float*, float*, int, int, int, int);
}

namespace {

#define CHECK(condition) \
    ((condition) ? void() : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == SUCCESS)

constexpr int N = 64, BYTES = N * sizeof(float), THREAD_LOCAL = 1;
Handle stream;

void use_device(int device) {
    void* context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    OK(cuStreamCreate(&stream, 1));
}

float* allocate(int (*allocator)(float**, size_t) = cuMemAlloc_v2) {
    float* memory;
    OK(allocator(&memory, BYTES));
    return memory;
}

std::vector<float> download(const float* memory) {
    std::vector<float> values(N);
    OK(cuMemcpyDtoHAsync_v2(values.data(), memory, BYTES, stream));
    OK(cuStreamSynchronize(stream));
    return values;
}

// The kernel `k` of a source.
Handle compiled(const std::string& source) {
    Handle program, module, function;
    const char* options[] = {"--gpu-architecture=sm_90"};
    size_t bytes;
    OK(nvrtcCreateProgram(&program, source.c_str(), "k.cu", 0, nullptr, nullptr));
    OK(nvrtcCompileProgram(program, 1, options));
    OK(nvrtcGetCUBINSize(program, &bytes));
    std::vector<char> cubin(bytes);
    OK(nvrtcGetCUBIN(program, cubin.data()));
    OK(cuModuleLoadData(&module, cubin.data()));
    OK(cuModuleGetFunction(&function, module, "k"));
    return function;
}

// A kernel with `x` for its argument, `t` for its thread, and `s` for shared memory.
Handle kernel(const std::string& body) {
    return compiled(
        "extern __shared__ __align__(16) unsigned char dynamic_shared[];\n"
        "extern \"C\" __global__ void __launch_bounds__(2 * 64) k(float* x) {\n"
        "  __shared__ float s[64]; int t = threadIdx.x; " +
        body + "}");
}

int launch(Handle function, float* x, int blocks = 1, int threads = N, int shared_bytes = N) {
    void* arguments[] = {&x};
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, arguments,
                          nullptr);
}

int outcome(const std::string& body, float* x = allocate()) {
    OK(launch(kernel(body), x));
    return cuStreamSynchronize(stream);
}

float first_result(const std::string& body) {
    float* x = allocate();
    OK(outcome(body, x));
    return download(x)[0];
}

// c = a b, all 2 x 2.
int gemm(float* a, float* b, float* c, int lda = 2) {
    Handle blas;
    OK(cublasCreate_v2(&blas));
    OK(cublasSetStream_v2(blas, stream));
    float one = 1, zero = 0;
    return cublasGemmEx(blas, 0, 0, 2, 2, 2, &one, a, 0, lda, b, 0, 2, &zero, c, 0, 2, 68, -1);
}

long counted(const std::string& wanted, int wanted_device) {
    std::ifstream counts(getenv("SIMULATED_CUDA_DIR") +
                         ("/" + std::to_string(getpid()) + ".counts"));
    std::string name;
    for (long device, value; counts >> name >> device >> value;)
        if (name == wanted && device == wanted_device) return value;
    return -1;
}

void barriers_and_shuffles_work() {
    CHECK(first_result("s[t] = t; __syncthreads(); x[t] = s[63 - t];") == 63);
    CHECK(first_result("s[t] = t; __syncwarp(); x[t] = s[t ^ 31];") == 31);
    CHECK(
        first_result(
            "int v = t; for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d); x[t] = v;") ==
        496);
    CHECK(first_result(
              "x[t] = __shfl_down_sync(~0u, t, 3) + 10 * __shfl_up_sync(~0u, t + 1, 1);") == 13);
}

void products_are_fused_unless_rounded() {
    std::string a = "float a = 1 + (t + 1) * 0x1p-12f, b = 1 + 0x1p-11f;";
    CHECK(first_result(a + "x[t] = a * a - b;") == 0x1p-24f);
    CHECK(first_result(a + "x[t] = __fmul_rn(a, a) - b;") == 0);
}

void fresh_memory_is_poisoned() {
    CHECK(std::isnan(download(allocate())[0]));
    CHECK(std::isnan(first_result("if (!x) s[t] = 1; x[t] = s[t];")));
}

void work_waits_for_a_synchronisation() {
    float *x = allocate(), *pinned = allocate(cuMemAllocHost_v2);
    OK(cuMemcpyHtoDAsync_v2(x, pinned, BYTES, stream));
    pinned[0] = 7;
    CHECK(counted("host_to_device", 0) == 0);
    CHECK(download(x)[0] == 7);
    CHECK(counted("host_to_device", 0) == 1 && counted("contexts", 0) == 1 &&
          counted("contexts", 1) == 0);
}

void the_host_cannot_read_device_memory() {
    volatile float* x = allocate();
    download((float*)x);
    signal(SIGSEGV, [](int) { _exit(0); });
    CHECK(x[0] * 0 == 1);
}

void memory_belongs_to_a_device() {
    float* x = allocate();
    Handle function = kernel("");
    use_device(1);
    CHECK(launch(function, x) == INVALID_HANDLE);
    CHECK(outcome("x[t] = 0;", x) == ILLEGAL_ADDRESS);
}

void calls_are_checked() {
    float *x = allocate(), host[N + 1];
    Handle function = kernel("");
    CHECK(launch(function, x, 0) == INVALID_VALUE);
    CHECK(launch(function, x, 1, 129) == INVALID_VALUE);
    CHECK(launch(function, x, 1, N, 49 << 10) == INVALID_VALUE);
    size_t bytes = 4;
    void* extra[] = {(void*)1, &x, (void*)2, &bytes, nullptr};
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra) == INVALID_VALUE);
    CHECK(cuMemcpyDtoHAsync_v2(host, x, sizeof host, stream) == INVALID_VALUE);
    OK(cuMemFree_v2(x));
    CHECK(cuMemFree_v2(x) == INVALID_VALUE);
    OK(cuCtxSetCurrent(nullptr));
    CHECK(cuMemAlloc_v2(&x, 1) == INVALID_CONTEXT);
}

void arguments_have_4096_bytes_at_most() {
    std::vector<char> bytes(4097);
    void* arguments[] = {bytes.data()};
    for (int size : {4096, 4097}) {
        Handle function = compiled("struct Bytes { char all[" + std::to_string(size) +
                                   "]; };\nextern \"C\" __global__ void k(Bytes bytes) {}");
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr) ==
              (size == 4096 ? SUCCESS : INVALID_VALUE));
    }
}

void graphs_replay_and_outlive_nothing() {
    float* x = allocate();
    Handle function = kernel("x[t] += 1;"), graph, executable;
    OK(outcome("x[t] = 0;", x));
    OK(cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
    OK(launch(function, x));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 2; i++) OK(cuGraphLaunch(executable, stream));
    CHECK(download(x)[0] == 2);
    OK(cuMemFree_v2(x));
    OK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream) == ILLEGAL_ADDRESS);
}

void a_capture_forbids_allocating_and_waiting() {
    float* x;
    Handle graph;
    OK(cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
    CHECK(cuMemAlloc_v2(&x, 1) == STREAM_CAPTURE_UNSUPPORTED);
    CHECK(cuStreamSynchronize(stream) == STREAM_CAPTURE_UNSUPPORTED);
    CHECK(cuStreamEndCapture(stream, &graph) == STREAM_CAPTURE_INVALIDATED);
}

void cublas_is_column_major_and_checks_its_arguments() {
    float *x = allocate(), *c = allocate();
    OK(outcome("x[t] = t + 1;", x));
    OK(gemm(x, x + 4, c));
    std::vector<float> product = download(c);
    product.resize(4);
    CHECK((product == std::vector<float>{23, 34, 31, 46}));
    CHECK(gemm(x, x, c, 1) != SUCCESS && gemm(x, x, x) != SUCCESS);
    OK(gemm(x, x, c + N - 3));
    CHECK(cuStreamSynchronize(stream) == ILLEGAL_ADDRESS);
}

void failures_can_be_injected() {
    float* x;
    setenv("SIMULATED_CUDA_FAIL", "cuMemAlloc:2:2:2", 1);
    for (int expected : {SUCCESS, OUT_OF_MEMORY, SUCCESS}) CHECK(cuMemAlloc_v2(&x, 1) == expected);
}

void devices_can_be_hidden() {
    int devices;
    setenv("CUDA_VISIBLE_DEVICES", "1,7,0", 1);
    use_device(0);
    OK(cuDeviceGetCount(&devices));
    CHECK(devices == 1 && counted("contexts", 1) == 1);
}

const std::pair<const char*, Result> FAULTS[] = {
    {"x[t + 1] = 0;", ILLEGAL_ADDRESS},
    {"x[t] = x[t - 1];", ILLEGAL_ADDRESS},
    {"s[t + 1] = 0;", ILLEGAL_ADDRESS},
    {"dynamic_shared[t + 1] = 0;", ILLEGAL_ADDRESS},
    {"atomicAdd((int*)x + 64, 1);", ILLEGAL_ADDRESS},
    {"float4 v = *(float4*)(x + 2); x[t] = v.x;", MISALIGNED_ADDRESS},
    {"s[t] = t; x[t] = s[t / 2];", LAUNCH_FAILED},
    {"s[t] = t; __syncthreads(); s[t] += s[0];", LAUNCH_FAILED},
    {"s[t] = t; __syncwarp(); x[t] = s[t ^ 32];", LAUNCH_FAILED},
    {"if (t < 32) __syncthreads();", LAUNCH_FAILED},
    {"if (t < 32) __syncthreads();\nelse __syncthreads();", LAUNCH_FAILED},
    {"if (t % 2) __shfl_sync(~0u, t, 0); __syncthreads();", LAUNCH_FAILED},
    {"x[t] = 1 / t;", LAUNCH_FAILED},
};

int failures;

void isolated(const std::function<void()>& test) {
    if (fork() == 0) {
        test();
        exit(0);
    }
    int status;
    wait(&status);
    if (WIFSIGNALED(status)) printf("A case died of signal %d.\n", WTERMSIG(status));
    failures += status != 0;
}

}  // namespace

int main() {
    setbuf(stdout, nullptr);
    unsetenv("CUDA_VISIBLE_DEVICES");
    for (auto test :
         {barriers_and_shuffles_work, products_are_fused_unless_rounded, fresh_memory_is_poisoned,
          work_waits_for_a_synchronisation, the_host_cannot_read_device_memory,
          memory_belongs_to_a_device, calls_are_checked, arguments_have_4096_bytes_at_most,
          graphs_replay_and_outlive_nothing, a_capture_forbids_allocating_and_waiting,
          cublas_is_column_major_and_checks_its_arguments, failures_can_be_injected})
        isolated([&] { use_device(0), test(); });
    isolated(devices_can_be_hidden);
    for (auto& fault : FAULTS)
        isolated([&] {
            use_device(0);
            if (outcome(fault.first) != fault.second)
                printf("Not caught: %s\n", fault.first), exit(1);
        });
    printf("The simulator failed %d of its own tests.\n", failures);
    return failures > 0;
}
