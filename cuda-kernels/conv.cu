// Convolution as a matrix product whose left matrix is never stored. Its rows are the pixels that
// are written, its columns their channels, and its depth runs over the taps and the channels that
// are read. A block makes one tile of one group, and goes through the depth a slab at a time.
//
// A transposed convolution is a set of forward ones, its phases. The pixels that lie a stride apart
// share their taps, and read neighbouring pixels through them.
//
// Follows window.cu. Prelude: TRANSPOSED as 0 or 1; the tile's ROWS and COLUMNS, of which a thread
// holds OWN_ROWS by OWN_COLUMNS, multiples of 4; RESIDENT, how many blocks are to share a
// multiprocessor; READ_LANES and WRITE_LANES, 4 if that divides a group's channels and else 1.

constexpr int THREADS_DOWN = ROWS / OWN_ROWS, THREADS_ACROSS = COLUMNS / OWN_COLUMNS;
constexpr int THREADS = THREADS_DOWN * THREADS_ACROSS;
// A deep slab spreads the cost of fetching it, where there are registers to hold it.
constexpr int SLAB = READ_LANES == 4 && ROWS * COLUMNS < 128 * 128 ? 16 : 8;

struct Convolution {
    Window window;
    // Along each axis of a transposed convolution, how far apart the taps of one phase are.
    int periods[3];
    // The channels that one group reads and writes.
    u32 reads, writes;
    u32 groups, batch, row_tiles, column_tiles;
    // The elements of the result.
    u32 count;
};

// One axis as a block sees it. Its tap t of its pixel p reads origin + p * stride + t * dilation.
struct Sweep {
    int read_size, pixels, taps, origin, stride, dilation;
    // Its pixels among all that are written, and its taps among the filter's.
    int written_size, first_pixel, pixel_step, filter_size, first_tap, tap_step;

    __device__ __forceinline__ u32 read(u32 outer, int at) const { return outer * read_size + at; }
    __device__ __forceinline__ u32 written(u32 outer, int pixel) const {
        return outer * written_size + first_pixel + pixel * pixel_step;
    }
    __device__ __forceinline__ u32 in_filter(u32 outer, int tap) const {
        return outer * filter_size + first_tap + tap * tap_step;
    }
};

// Takes this axis's phase, if it has any, off the low end of `phases`.
__device__ __forceinline__ Sweep sweep_of(const Axis& axis, int period, u32& phases) {
    if (!TRANSPOSED) {
        return {axis.input,  axis.output, axis.taps, -axis.before, axis.stride, axis.dilation,
                axis.output, 0,           1,         axis.taps,    0,           1};
    }
    const u32 count = minimum(axis.stride, axis.input);
    const int phase = phases % count;
    phases /= count;
    int tap = 0, reach = phase + axis.before;
    for (; tap < axis.taps && reach % axis.stride != 0; ++tap) reach -= axis.dilation;
    const int pixels = (axis.input - 1 - phase) / axis.stride + 1;
    const int taps = tap < axis.taps ? (axis.taps - 1 - tap) / period + 1 : 0;
    const int dilation = -(axis.dilation / (axis.stride / period));
    return {axis.output, pixels, taps,        reach / axis.stride, 1,   dilation,
            axis.input,  phase,  axis.stride, axis.taps,           tap, period};
}

// A position along the depth. It moves as an odometer does, with no division.
struct Cursor {
    int d, h, w, channel;

    __device__ __forceinline__ Cursor(u32 position, u32 height, u32 width, u32 channels) {
        const u32 tap = position / channels, row = tap / width;
        d = row / height, h = row % height, w = tap % width, channel = position % channels;
    }

    __device__ __forceinline__ void advance(const Cursor& step, int height, int width,
                                            int channels) {
        d += step.d, h += step.h, w += step.w, channel += step.channel;
        if (channel >= channels) channel -= channels, ++w;
        if (w >= width) w -= width, ++h;
        if (h >= height) h -= height, ++d;
    }
};

// One operand's slab in shared memory, as SLAB lines of WIDTH.
template <int WIDTH> struct __align__(4 * sizeof(Sum)) Slab {
    Sum elements[SLAB * (WIDTH + 4) + 8];

    // The skew sends the stores of a warp, which cross the lines, to different banks.
    __device__ __forceinline__ Sum* line(int k) { return elements + k * (WIDTH + 4) + k / 8 * 8; }
};

// A thread's share of a slab on its way from global to shared memory. In global memory the slab
// runs along the depth or else ACROSS it, and neighbouring threads load neighbouring LANES.
template <int WIDTH, int LANES, bool ACROSS> struct Share {
    static constexpr int RUN = (ACROSS ? WIDTH : SLAB) / LANES, RUNS = ACROSS ? SLAB : WIDTH;
    static constexpr int STEP = THREADS / RUN, LOADS = (RUNS + STEP - 1) / STEP;
    static_assert(THREADS % RUN == 0, "a thread keeps its place in the runs");
    Pack<Sum, LANES> loaded[LOADS];

    static __device__ __forceinline__ int along() { return threadIdx.x % RUN * LANES; }
    static __device__ __forceinline__ int run(int i) { return threadIdx.x / RUN + i * STEP; }
    static __device__ __forceinline__ bool has(int i) { return RUNS % STEP == 0 || run(i) < RUNS; }

    __device__ __forceinline__ void fetch(int i, const T* tensor, u32 index, bool exists) {
        loaded[i] = {};
        if (exists && has(i)) loaded[i] = load<LANES>(tensor + index);
    }

    __device__ __forceinline__ void stash(Slab<WIDTH>& slab) const {
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            if (!has(i)) continue;
            if constexpr (ACROSS) {
                write_pack(slab.line(run(i)) + along(), loaded[i]);
            } else {
                Sum* column = slab.line(along()) + run(i);
#pragma unroll
                for (int j = 0; j < LANES; ++j) column[j * (WIDTH + 4)] = loaded[i].lanes[j];
            }
        }
    }
};

// A thread's sums, in squares of 4 by 4 that are spread over the tile. Neighbouring threads share
// their rows or their columns, which halves the cost of their 128-bit reads of shared memory.
struct Sums {
    Sum at[OWN_ROWS][OWN_COLUMNS];

    static __device__ __forceinline__ int row(int i) {
        const int down = threadIdx.x / (2 * THREADS_ACROSS) * 2 + threadIdx.x % 2;
        return (i / 4 * THREADS_DOWN + down) * 4 + i % 4;
    }
    static __device__ __forceinline__ int column(int j) {
        return (j / 4 * THREADS_ACROSS + threadIdx.x / 2 % THREADS_ACROSS) * 4 + j % 4;
    }

    __device__ __forceinline__ void add_product(Slab<ROWS>& left, Slab<COLUMNS>& right) {
#pragma unroll
        for (int k = 0; k < SLAB; ++k) {
            Pack<Sum, 4> a[OWN_ROWS / 4], b[OWN_COLUMNS / 4];
#pragma unroll
            for (int i = 0; i < OWN_ROWS; i += 4) a[i / 4] = read_pack<4>(left.line(k) + row(i));
#pragma unroll
            for (int j = 0; j < OWN_COLUMNS; j += 4)
                b[j / 4] = read_pack<4>(right.line(k) + column(j));
#pragma unroll
            for (int i = 0; i < OWN_ROWS; ++i) {
#pragma unroll
                for (int j = 0; j < OWN_COLUMNS; ++j)
                    at[i][j] += a[i / 4].lanes[i % 4] * b[j / 4].lanes[j % 4];
            }
        }
    }

    __device__ __forceinline__ Pack<Sum, WRITE_LANES> pack(int i, int j) const {
        Pack<Sum, WRITE_LANES> pack;
#pragma unroll
        for (int lane = 0; lane < WRITE_LANES; ++lane) pack.lanes[lane] = at[i][j + lane];
        return pack;
    }
};

// Where a row's window starts: its index in x, modulo 2^32, and its coordinates.
struct __align__(16) Corner {
    u32 index;
    int d, h, w;
};

// If the grid's y splits the depth, each part goes to its own copy of the result in `parts`.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) convolve(
    const T* __restrict__ x, const T* __restrict__ filter, const T* __restrict__ scale,
    const T* __restrict__ bias, const T* __restrict__ residual, T* __restrict__ y,
    Sum* __restrict__ parts, Convolution conv) {
    __shared__ Slab<ROWS> lefts[2];
    __shared__ Slab<COLUMNS> rights[2];
    __shared__ Corner corners[ROWS];
    // Where each row starts in y.
    __shared__ u32 starts[ROWS];

    u32 block = blockIdx.x;
    const u32 first_column = block % conv.column_tiles * COLUMNS;
    block /= conv.column_tiles;
    const u32 first_row = block % conv.row_tiles * ROWS;
    block /= conv.row_tiles;
    const Sweep w = sweep_of(conv.window.width, conv.periods[2], block);
    const Sweep h = sweep_of(conv.window.height, conv.periods[1], block);
    const Sweep d = sweep_of(conv.window.depth, conv.periods[0], block);
    const u32 group = block, first_channel = group * conv.writes + first_column;
    const u32 all_reads = conv.groups * conv.reads, all_writes = conv.groups * conv.writes;
    const u32 rows = conv.batch * d.pixels * h.pixels * w.pixels;
    const u32 columns = conv.writes - first_column;

    for (int row = threadIdx.x; row < ROWS; row += THREADS) {
        // Rows past the end repeat the last one's work, and are not stored.
        const Pixel at = pixel_at(minimum(first_row + row, rows - 1), d.pixels, h.pixels, w.pixels);
        const int cd = d.origin + at.d * d.stride, ch = h.origin + at.h * h.stride,
                  cw = w.origin + at.w * w.stride;
        const u32 read = w.read(h.read(d.read(at.image, cd), ch), cw);
        const u32 written = w.written(h.written(d.written(at.image, at.d), at.h), at.w);
        corners[row] = {read * all_reads + group * conv.reads, cd, ch, cw};
        starts[row] = written * all_writes;
    }
    __syncthreads();

    typedef Share<ROWS, READ_LANES, false> Left;
    typedef Share<COLUMNS, TRANSPOSED ? READ_LANES : WRITE_LANES, !TRANSPOSED> Right;
    const u32 depth = d.taps * h.taps * w.taps * conv.reads;
    const u32 part_depth = (depth + SLAB * gridDim.y - 1) / (SLAB * gridDim.y) * SLAB;
    const u32 begin = blockIdx.y * part_depth, end = minimum(begin + part_depth, depth);
    Sums sums = {};

    if (begin < end) {
        Left left;
        Right right;
        Cursor tap(begin + Left::along(), h.taps, w.taps, conv.reads);
        const Cursor step(SLAB, h.taps, w.taps, conv.reads);
        const auto fetch = [&](u32 k) {
            const bool has_tap = k + Left::along() < end;
            const u32 td = u32(tap.d) * d.dilation, th = tap.h * h.dilation,
                      tw = tap.w * w.dilation;
            const u32 shift = w.read(h.read(td, th), tw) * all_reads + tap.channel;
#pragma unroll
            for (int i = 0; i < Left::LOADS; ++i) {
                const Corner corner = corners[Left::has(i) ? Left::run(i) : 0];
                const bool is_inside = is_within(corner.d + td, d.read_size) &
                                       is_within(corner.h + th, h.read_size) &
                                       is_within(corner.w + tw, w.read_size);
                left.fetch(i, x, corner.index + shift, has_tap & is_inside);
            }
#pragma unroll
            for (int i = 0; i < Right::LOADS; ++i) {
                const u32 run = Right::run(i);
                if (TRANSPOSED) {
                    const u32 matrix =
                        w.in_filter(h.in_filter(d.in_filter(0, tap.d), tap.h), tap.w);
                    const u32 line = matrix * conv.writes + first_column + run;
                    const u32 index = line * all_reads + group * conv.reads + tap.channel;
                    right.fetch(i, filter, index, has_tap & (run < columns));
                } else {
                    const u32 along = Right::along(),
                              index = (k + run) * all_writes + first_channel + along;
                    right.fetch(i, filter, index, (k + run < end) & (along < columns));
                }
            }
            tap.advance(step, h.taps, w.taps, conv.reads);
        };

        // While one slab is multiplied the next is on its way. Two buffers need only one barrier.
        fetch(begin);
        for (u32 k = begin, buffer = 0; k < end; k += SLAB, buffer ^= 1) {
            left.stash(lefts[buffer]);
            right.stash(rights[buffer]);
            // Without the branch, the compiler puts these loads off until just before they are
            // needed.
            if (k + SLAB < end) fetch(k + SLAB);
            __syncthreads();
            sums.add_product(lefts[buffer], rights[buffer]);
        }
    }

#pragma unroll
    for (int j = 0; j < OWN_COLUMNS; j += WRITE_LANES) {
        if (u32(Sums::column(j)) >= columns) break;
        const u32 channel = first_channel + Sums::column(j);
        const Sink<WRITE_LANES> sink(scale, bias, parts ? nullptr : residual, y, channel);
        Pack<Sum, WRITE_LANES> addends[OWN_ROWS];
#pragma unroll
        for (int i = 0; i < OWN_ROWS; ++i)
            addends[i] = sink.addends(starts[Sums::row(i)] + channel);
#pragma unroll
        for (int i = 0; i < OWN_ROWS; ++i) {
            if (first_row + Sums::row(i) >= rows) break;
            const u32 index = starts[Sums::row(i)] + channel;
            if (parts) {
                write_pack(parts + u64(blockIdx.y) * conv.count + index, sums.pack(i, j));
            } else {
                sink.put(sums.pack(i, j), addends[i], index);
            }
        }
    }
}

// Adds the parts of a split convolution, always in the same order.
extern "C" __global__ void join(const Sum* __restrict__ parts, const T* __restrict__ scale,
                                const T* __restrict__ bias, const T* __restrict__ residual,
                                T* __restrict__ y, u32 splits, u32 channels, u32 count) {
    const u32 index = (blockIdx.x * blockDim.x + threadIdx.x) * WRITE_LANES;
    if (index >= count) return;
    Pack<Sum, WRITE_LANES> sums = {};
#pragma unroll 8
    for (u32 split = 0; split < splits; ++split) {
        const auto part = read_pack<WRITE_LANES>(parts + u64(split) * count + index);
#pragma unroll
        for (int i = 0; i < WRITE_LANES; ++i) sums.lanes[i] += part.lanes[i];
    }
    const Sink<WRITE_LANES> sink(scale, bias, residual, y, index % channels);
    sink.put(sums, sink.addends(index), index);
}
