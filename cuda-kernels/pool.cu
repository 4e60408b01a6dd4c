// The maximum or the mean of a sliding window. A thread makes LANES channels of one pixel.
//
// Follows window.cu. Prelude: LANES, and AVERAGE as 0 or 1.

// The part of a window that lies in the input.
struct Span {
    int start, end;

    __device__ Span(int corner, const Axis& axis)
        : start(corner < 0 ? 0 : corner), end(minimum(corner + axis.taps, axis.input)) {}
    __device__ int length() const { return end - start; }
};

extern "C" __global__ void pool(const T* __restrict__ x, T* __restrict__ y, Window window,
                                u32 channels, u32 threads) {
    const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, index = thread * LANES;
    if (thread >= threads) return;
    const Pixel corner = corner_of(window, index / channels);
    const Span planes(corner.d, window.depth), rows(corner.h, window.height),
        columns(corner.w, window.width);
    x += index % channels;

    Pack<Sum, LANES> totals;
#pragma unroll
    for (int i = 0; i < LANES; ++i) totals.lanes[i] = AVERAGE ? Sum(0) : lowest<Sum>();
    for (int d = planes.start; d < planes.end; ++d) {
        for (int h = rows.start; h < rows.end; ++h) {
            for (int w = columns.start; w < columns.end; ++w) {
                const auto pixel =
                    load<LANES>(x + input_index(window, corner.image, d, h, w) * channels);
#pragma unroll
                for (int i = 0; i < LANES; ++i) {
                    Sum& total = totals.lanes[i];
                    total = AVERAGE ? Sum(total + pixel.lanes[i]) : maximum(total, pixel.lanes[i]);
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
