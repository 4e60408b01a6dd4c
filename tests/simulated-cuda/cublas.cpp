// libcublas: real matrix products, in column-major order.
#include <bit>
#include <cmath>
#include <cstring>

#include "driver/memory.h"
#include "driver/streams.h"

namespace {

// cublasStatus_t, cudaDataType, cublasComputeType_t and cublasMath_t.
enum Status { NO_HANDLE = 1, BAD_VALUE = 7, EXECUTION_FAILED = 13, UNSUPPORTED = 15 };
enum Type { F32 = 0, F64 = 1, F16 = 2, BF16 = 14 };
enum Compute { IN_32F = 68, IN_32F_PEDANTIC = 69, IN_64F = 70, IN_64F_PEDANTIC = 71, IN_TF32 = 77 };
enum Math { DEFAULT_MATH = 0, PEDANTIC_MATH = 2, TF32_MATH = 3, FULL_PRECISION_REDUCTION = 16 };

struct Blas {
    Context* context;
    Handle stream = 0;
    int math = DEFAULT_MATH;
    Address workspace = 0;
    size_t workspace_bytes = 0;
};
Handles<Blas> handles{"cuBLAS handle", NO_HANDLE};

int version() { return setting("CUBLAS_VERSION", 130000); }

size_t width_of(Type type) { return type == F64 ? 8 : type == F32 ? 4 : 2; }

// A batch of matrices, `rows` by `columns` once any transposition is done.
struct Matrices {
    Address start;
    Type type;
    int64_t rows, columns, leading, stride;
    bool transposed;

    Address at(int64_t batch, int64_t row, int64_t column) const {
        if (transposed) std::swap(row, column);
        return start + (batch * stride + row + column * leading) * width_of(type);
    }
    Address end(int batches) const {
        return at(batches - 1, rows - 1, columns - 1) + width_of(type);
    }
    bool empty() const { return rows == 0 || columns == 0; }
};

struct Product {
    Matrices a, b, c;
    int batches;
    double alpha = 0, beta = 0;
    bool tf32 = false;
};

double load(Address address, Type type) {
    switch (type) {
        case F64: return *(double*)address;
        case F16: return float(*(_Float16*)address);
        case BF16: return std::bit_cast<float>(uint32_t(*(uint16_t*)address) << 16);
        default: return *(float*)address;
    }
}

// To the nearest float that has `dropped` low bits of zero; ties go to even.
float shortened(float value, int dropped) {
    uint32_t bits = std::bit_cast<uint32_t>(value);
    bits += (1 << (dropped - 1)) - 1 + (bits >> dropped & 1);
    return std::isnan(value) ? NAN : std::bit_cast<float>(bits >> dropped << dropped);
}

void store(Address address, Type type, double value) {
    switch (type) {
        case F64: *(double*)address = value; break;
        case F16: *(_Float16*)address = float(value); break;
        case BF16: *(uint16_t*)address = std::bit_cast<uint32_t>(shortened(value, 16)) >> 16; break;
        default: *(float*)address = value;
    }
}

template <class T>
std::vector<T> packed(const Matrices& matrices, int batch, bool tf32) {
    std::vector<T> values(matrices.rows * matrices.columns);
    for (int64_t column = 0; column < matrices.columns; column++)
        for (int64_t row = 0; row < matrices.rows; row++) {
            T value = load(matrices.at(batch, row, column), matrices.type);
            values[column * matrices.rows + row] = tf32 ? shortened(value, 13) : value;
        }
    return values;
}

template <class T>
void multiply(const Product& product) {
    int64_t m = product.c.rows, n = product.c.columns, k = product.a.columns;
    for (int batch = 0; batch < product.batches; batch++) {
        std::vector<T> a = packed<T>(product.a, batch, product.tf32),
                       b = packed<T>(product.b, batch, product.tf32), sums;
        for (int64_t column = 0; column < n; column++) {
            sums.assign(m, 0);
            for (int64_t inner = 0; inner < k; inner++) {
                T factor = b[column * k + inner];
                for (int64_t row = 0; row < m; row++) sums[row] += a[inner * m + row] * factor;
            }
            for (int64_t row = 0; row < m; row++) {
                Address c = product.c.at(batch, row, column);
                double kept = product.beta == 0 ? 0 : product.beta * load(c, product.c.type);
                store(c, product.c.type, product.alpha * sums[row] + kept);
            }
        }
    }
}

void run(const Blas& blas, const Product& product) {
    for (const Matrices& matrices : {product.a, product.b, product.c})
        if (!matrices.empty())
            open(allocation_usable_by(*blas.context, matrices.start,
                                      matrices.end(product.batches) - matrices.start,
                                      ILLEGAL_ADDRESS));
    if (blas.workspace_bytes) {
        open(allocation_usable_by(*blas.context, blas.workspace, blas.workspace_bytes,
                                  ILLEGAL_ADDRESS));
        memset((void*)blas.workspace, POISON, std::min<size_t>(blas.workspace_bytes, 4096));
    }
    product.c.type == F64 ? multiply<double>(product) : multiply<float>(product);
}

void check_types(const Product& product, Compute compute) {
    Type input = product.a.type, output = product.c.type;
    bool known = compute == IN_64F || compute == IN_64F_PEDANTIC ? input == F64 && output == F64
                 : compute == IN_TF32 ? input == F32 && output == F32
                                      : (compute == IN_32F || compute == IN_32F_PEDANTIC) &&
                                            (input == F32 || input == F16 || input == BF16) &&
                                            (output == input || output == F32);
    REQUIRE(known && product.b.type == input, UNSUPPORTED,
            "types %d x %d -> %d with compute type %d", input, product.b.type, output, compute);
    if (input == BF16 && compute_capability() < 80) throw Failure{UNSUPPORTED};
}

void check_layout(const Product& product) {
    REQUIRE(product.batches >= 0, BAD_VALUE, "the batch count is negative");
    // Undocumented, but some versions fail on more.
    REQUIRE(product.batches <= 65535, EXECUTION_FAILED, "a batch of %d", product.batches);
    for (const Matrices& matrices : {product.a, product.b, product.c}) {
        int64_t stored_rows = matrices.transposed ? matrices.columns : matrices.rows;
        REQUIRE(matrices.rows >= 0 && matrices.columns >= 0, BAD_VALUE, "a dimension is negative");
        REQUIRE(matrices.leading >= std::max<int64_t>(1, stored_rows), BAD_VALUE,
                "a leading dimension is %ld, for %ld rows", matrices.leading, stored_rows);
        REQUIRE(matrices.start % width_of(matrices.type) == 0, BAD_VALUE, "%#lx is misaligned",
                matrices.start);
    }
    const Matrices& c = product.c;
    if (c.empty() || product.batches == 0) return;
    bool side_by_side =
        c.stride >= c.rows && c.stride * (product.batches - 1) + c.rows <= c.leading;
    REQUIRE(product.batches == 1 || side_by_side || c.at(1, 0, 0) >= c.end(1), BAD_VALUE,
            "the batches of C overlap");
    for (const Matrices& input : {product.a, product.b})
        REQUIRE(input.empty() || input.end(product.batches) <= c.start ||
                    c.end(product.batches) <= input.start,
                BAD_VALUE, "C overlaps an input");
}

// Gives the driver's failures a status of cuBLAS's.
template <class Call>
void in_driver(Status status, Call call) {
    try {
        call();
    } catch (const Failure& failure) {
        throw Failure{status, failure.reason};
    }
}

void gemm(const Blas& blas, Product product, const void* alpha, const void* beta, Compute compute) {
    check_types(product, compute);
    check_layout(product);
    REQUIRE(
        alpha && beta && !is_driver_address(Address(alpha)) && !is_driver_address(Address(beta)),
        BAD_VALUE, "alpha and beta must be on the host");
    if (product.c.empty() || product.batches == 0) return;
    Type scale = product.c.type == F64 ? F64 : F32;
    product.alpha = load(Address(alpha), scale);
    product.beta = load(Address(beta), scale);
    bool math_allows_tf32 = (blas.math & ~FULL_PRECISION_REDUCTION) == TF32_MATH;
    product.tf32 = product.a.type == F32 && compute_capability() >= 80 &&
                   (compute == IN_TF32 || (compute == IN_32F && math_allows_tf32));
    in_driver(EXECUTION_FAILED, [&] {
        REQUIRE(&current_context() == blas.context, INVALID_CONTEXT,
                "the handle is of another context");
        enqueue(stream_of(blas.stream), [=] { run(blas, product); });
    });
    count("gemms", blas.context->device);
    count("tf32_gemms", blas.context->device, product.tf32);
}

bool transposes(int operation) {
    REQUIRE(0 <= operation && operation <= 2, BAD_VALUE, "%d is no cublasOperation_t", operation);
    return operation != 0;
}

}  // namespace

extern "C" {

// The real one allocates.
int cublasCreate_v2(Handle* handle) {
    ENTRY(in_driver(NO_HANDLE, [&] {
        forbid_during_capture();
        *handle = handles.add({&current_context()});
    }));
}

// The real one frees, and synchronises the device.
int cublasDestroy_v2(Handle handle) {
    return enter(__func__, [&] {
        Context* context = handles[handle].context;
        handles.remove(handle);
        in_driver(EXECUTION_FAILED, [&] {
            REQUIRE(&current_context_even_if_faulted() == context, INVALID_CONTEXT,
                    "the handle is of another context");
            forbid_during_capture();
            finish_streams(*context);
        });
    });
}

int cublasGetVersion_v2(Handle, int* number) { ENTRY(*number = version()); }

int cublasGetProperty(unsigned property, int* value) {
    return enter(__func__, [&] {
        const int parts[] = {version() / 10000, version() / 100 % 100, version() % 100};
        REQUIRE(property < 3, BAD_VALUE, "%u is no libraryPropertyType", property);
        *value = parts[property];
    });
}

const char* cublasGetStatusName(int status) {
    switch (status) {
        case SUCCESS: return "CUBLAS_STATUS_SUCCESS";
        case NO_HANDLE: return "CUBLAS_STATUS_NOT_INITIALIZED";
        case 3: return "CUBLAS_STATUS_ALLOC_FAILED";
        case BAD_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
        case EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
        case UNSUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
        default: return "CUBLAS_STATUS_INTERNAL_ERROR";
    }
}

const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

// As documented, this also drops the workspace.
int cublasSetStream_v2(Handle handle, Handle stream) {
    return enter(__func__, [&] {
        handles[handle].stream = stream;
        handles[handle].workspace_bytes = 0;
    });
}

int cublasSetWorkspace_v2(Handle handle, Address workspace, size_t bytes) {
    return enter(__func__, [&] {
        REQUIRE(workspace % 256 == 0, BAD_VALUE, "the workspace must be aligned to 256 bytes");
        handles[handle].workspace = workspace;
        handles[handle].workspace_bytes = bytes;
    });
}

int cublasSetMathMode(Handle handle, int math) {
    return enter(__func__, [&] {
        int mode = math & ~FULL_PRECISION_REDUCTION;
        REQUIRE(mode == DEFAULT_MATH || mode == PEDANTIC_MATH || mode == TF32_MATH, BAD_VALUE,
                "math mode %d", math);
        handles[handle].math = math;
    });
}

int cublasGemmStridedBatchedEx(Handle handle, int a_operation, int b_operation, int m, int n, int k,
                               const void* alpha, Address a, Type a_type, int lda,
                               long long a_stride, Address b, Type b_type, int ldb,
                               long long b_stride, const void* beta, Address c, Type c_type,
                               int ldc, long long c_stride, int batches, Compute compute, int) {
    return enter(__func__, [&] {
        Product product{{a, a_type, m, k, lda, a_stride, transposes(a_operation)},
                        {b, b_type, k, n, ldb, b_stride, transposes(b_operation)},
                        {c, c_type, m, n, ldc, c_stride, false},
                        batches};
        gemm(handles[handle], product, alpha, beta, compute);
    });
}

int cublasGemmEx(Handle handle, int a_operation, int b_operation, int m, int n, int k,
                 const void* alpha, Address a, Type a_type, int lda, Address b, Type b_type,
                 int ldb, const void* beta, Address c, Type c_type, int ldc, Compute compute,
                 int algorithm) {
    return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                      lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1,
                                      compute, algorithm);
}
}
