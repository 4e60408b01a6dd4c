// softmax(q × kᵀ × scale + mask) × v, without storing the scores. A block takes QUERIES queries of
// one head through its keys, KEYS at a time, and rescales its sums whenever a larger score turns
// up. Depth and width go through shared memory in chunks, so a head may have any size.
//
// Prelude: the element type T, and CHUNKS, how many chunks of the result's width a block makes.

typedef Wide<T> Real;

constexpr int THREADS = 128, QUERIES = 32, KEYS = 64, CHUNK = 32;
// A thread has OWN queries, DOWN apart, and OWN keys, ACROSS apart.
constexpr int OWN = 4, DOWN = QUERIES / OWN, ACROSS = KEYS / OWN;
// Rows are padded by one Quad, so that the same column of neighbouring rows is in different banks.
constexpr int CHUNK_QUADS = CHUNK / 4 + 1, KEY_QUADS = KEYS / 4 + 1;

typedef Pack<Real, 4> Quad;
typedef Pack<Real, 2> Pair;

// Where a tensor has the matrix of each head.
struct Heads {
    Walk starts;
    u32 row_stride, column_stride;
};

struct Sizes { u32 queries, keys, depth, width; };

// Copies ROWS rows of a chunk of a matrix, with zeros past the matrix's `rows` and `columns`.
template <int ROWS>
__device__ __forceinline__ void copy_chunk(Quad (*chunk)[CHUNK_QUADS], const T* matrix,
                                           u32 row_stride, u32 first_row, u32 rows,
                                           u32 first_column, u32 columns) {
    constexpr int STEP = THREADS / CHUNK;
    const u32 row = threadIdx.x / CHUNK, column = threadIdx.x % CHUNK;
    const T* from = matrix + u64(first_row + row) * row_stride + first_column + column;
    const int rows_left = first_column + column < columns ? int(rows - first_row - row) : 0;
#pragma unroll
    for (int i = 0; i < ROWS; i += STEP, from += u64(STEP) * row_stride) {
        chunk[row + i][column / 4].lanes[column % 4] = i < rows_left ? widen(*from) : Real(0);
    }
}

// Combines a value of the threads that share a query: every other thread of a warp.
template <class Combine> __device__ __forceinline__ Real across_keys(Real value, Combine combine) {
#pragma unroll
    for (int distance = 2; distance < 32; distance *= 2) {
        value = combine(value, __shfl_xor_sync(~0u, value, distance));
    }
    return value;
}

// The grid's x runs over the heads and their queries, and its y over the result's width.
extern "C" __global__ void __launch_bounds__(THREADS) attend(
    const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v,
    const T* __restrict__ mask, T* __restrict__ y, Heads q_heads, Heads k_heads, Heads v_heads,
    Heads mask_heads, Heads y_heads, Sizes sizes, float scale) {
    __shared__ Quad of_queries[QUERIES][CHUNK_QUADS], of_keys[KEYS][CHUNK_QUADS];
    __shared__ Quad weights[QUERIES][KEY_QUADS];
    const u32 tiles = (sizes.queries + QUERIES - 1) / QUERIES;
    const u32 head = blockIdx.x / tiles, first_query = blockIdx.x % tiles * QUERIES;
    const u32 first_column = blockIdx.y * CHUNKS * CHUNK;
    const u32 down = threadIdx.x / 32 * 2 + threadIdx.x % 2, across = threadIdx.x / 2 % ACROSS;
    q += walk_offset(q_heads.starts, head);
    k += walk_offset(k_heads.starts, head);
    v += walk_offset(v_heads.starts, head);
    if (mask) mask += walk_offset(mask_heads.starts, head);

    Real peaks[OWN], totals[OWN] = {}, sums[CHUNKS][OWN][2] = {};
#pragma unroll
    for (int i = 0; i < OWN; ++i) peaks[i] = -infinity<Real>();

    for (u32 first_key = 0; first_key < sizes.keys; first_key += KEYS) {
        Real scores[OWN][OWN] = {};
        for (u32 first = 0; first < sizes.depth; first += CHUNK) {
            if (first_key == 0 || sizes.depth > CHUNK) {
                copy_chunk<QUERIES>(of_queries, q, q_heads.row_stride, first_query, sizes.queries,
                                    first, sizes.depth);
            }
            copy_chunk<KEYS>(of_keys, k, k_heads.row_stride, first_key, sizes.keys, first,
                             sizes.depth);
            __syncthreads();
#pragma unroll 2
            for (int quad = 0; quad < CHUNK / 4; ++quad) {
#pragma unroll
                for (int j = 0; j < OWN; ++j) {
                    const Quad key = of_keys[across + j * ACROSS][quad];
#pragma unroll
                    for (int i = 0; i < OWN; ++i) {
                        const Quad query = of_queries[down + i * DOWN][quad];
#pragma unroll
                        for (int n = 0; n < 4; ++n) scores[i][j] += query.lanes[n] * key.lanes[n];
                    }
                }
            }
            __syncthreads();
        }

#pragma unroll
        for (int i = 0; i < OWN; ++i) {
            const u32 query = minimum(first_query + down + i * DOWN, sizes.queries - 1);
            Real peak = peaks[i];
#pragma unroll
            for (int j = 0; j < OWN; ++j) {
                const u32 key = first_key + across + j * ACROSS;
                const u32 index = query * mask_heads.row_stride + key * mask_heads.column_stride;
                const Real bias = mask && key < sizes.keys ? widen(mask[index]) : Real(0);
                scores[i][j] = key < sizes.keys ? scores[i][j] * scale + bias : -infinity<Real>();
                peak = fmax(peak, scores[i][j]);
            }
            peak = across_keys(peak, [](Real a, Real b) { return fmax(a, b); });
            // While every key is masked out, the weights are zero and not NaN.
            const Real base = peak == -infinity<Real>() ? Real(0) : peak;
            const Real decay = exp(peaks[i] - base);
            peaks[i] = peak;
            totals[i] *= decay;
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; ++chunk)
                sums[chunk][i][0] *= decay, sums[chunk][i][1] *= decay;
#pragma unroll
            for (int j = 0; j < OWN; ++j) {
                const Real weight = exp(scores[i][j] - base);
                totals[i] += weight;
                weights[down + i * DOWN][(across + j * ACROSS) / 4].lanes[across % 4] = weight;
            }
        }

#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            copy_chunk<KEYS>(of_keys, v, v_heads.row_stride, first_key, sizes.keys,
                             first_column + chunk * CHUNK, sizes.width);
            __syncthreads();
#pragma unroll 4
            for (int quad = 0; quad < KEYS / 4; ++quad) {
#pragma unroll
                for (int n = 0; n < 4; ++n) {
                    const Pair values =
                        reinterpret_cast<const Pair*>(of_keys[quad * 4 + n])[across];
#pragma unroll
                    for (int i = 0; i < OWN; ++i) {
                        const Quad shares = weights[down + i * DOWN][quad];
                        sums[chunk][i][0] += shares.lanes[n] * values.lanes[0];
                        sums[chunk][i][1] += shares.lanes[n] * values.lanes[1];
                    }
                }
            }
            __syncthreads();
        }
    }

    y += walk_offset(y_heads.starts, head);
#pragma unroll
    for (int i = 0; i < OWN; ++i) {
        const u32 query = first_query + down + i * DOWN;
        const Real total = across_keys(totals[i], [](Real a, Real b) { return a + b; });
        const Real inverse = sizes.keys == 0 ? Real(0) : 1 / total;
#pragma unroll
        for (int n = 0; n < 2 * CHUNKS; ++n) {
            const u32 column = first_column + n / 2 * CHUNK + across * 2 + n % 2;
            if (query < sizes.queries && column < sizes.width) {
                y[query * y_heads.row_stride + column] = narrow<T>(sums[n / 2][i][n % 2] * inverse);
            }
        }
    }
}
