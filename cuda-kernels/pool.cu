// The maximum or the mean of a sliding window. A thread makes LANES channels of one pixel.
//
// Follows window.cu. Prelude: LANES, and AVERAGE and ZERO_PADDED as 0 or 1.

// The part of a window that lies in the input.
struct Span {
    int start, end;

    __device__ Span(int corner, const Axis& axis)
        : start(corner < 0 ? 0 : corner), end(minimum(corner + axis.taps, axis.input)) {}
    __device__ int length() const { return end - start; }
};

// Where a maximum starts: the lowest finite number.
template <class S> __device__ __forceinline__ S least_peak() {
    if constexpr (SAME_TYPE<S, float>) return S(-0x1.fffffep127f);
    else if constexpr (SAME_TYPE<S, double>) return S(-0x1.fffffffffffffp1023);
    else return lowest<S>();
}

extern "C" __global__ void pool(const T* __restrict__ x, T* __restrict__ y, Window window,
                                u32 channels, u32 threads) {
    const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, index = thread * LANES;
    if (thread >= threads) return;
    const Pixel corner = corner_of(window, index / channels);
    const Span planes(corner.d, window.depth), rows(corner.h, window.height),
        columns(corner.w, window.width);
    x += index % channels;

    const bool is_padded = planes.length() < window.depth.taps ||
                           rows.length() < window.height.taps ||
                           columns.length() < window.width.taps;
    const Sum first = AVERAGE || (ZERO_PADDED && is_padded) ? Sum(0) : least_peak<Sum>();
    Pack<Sum, LANES> totals;
#pragma unroll
    for (int i = 0; i < LANES; ++i) totals.lanes[i] = first;
    for (int d = planes.start; d < planes.end; ++d) {
        for (int h = rows.start; h < rows.end; ++h) {
            for (int w = columns.start; w < columns.end; ++w) {
                const auto pixel =
                    load<LANES>(x + input_index(window, corner.image, d, h, w) * channels);
#pragma unroll
                for (int i = 0; i < LANES; ++i) {
                    Sum& total = totals.lanes[i];
                    const Sum value = pixel.lanes[i];
                    // The comparison passes over NaN.
                    total = AVERAGE ? Sum(total + value) : value > total ? value : total;
                }
            }
        }
    }
#if AVERAGE
    const Sum count = Sum(planes.length() * rows.length() * columns.length());
#pragma unroll
    for (int i = 0; i < LANES; ++i) totals.lanes[i] /= count;
#endif
    store(y + index, totals);
}
