// Images at another size. The prelude defines `Index`, and the `Cell` in which channels are
// counted. The arithmetic is TensorFlow's, so no product is fused with an addition.

struct Side {
    Divisor output;
    u32 input;
    float scale;
};
struct Resizing {
    u64 cells;
    Divisor channels;
    Side height, width;
    float centre;
    u32 rounds;
};

// An output cell's image and channel, and its centre in the input's pixels.
struct Place {
    Index image, channel;
    float y, x;
};

__device__ __forceinline__ Place locate(const Resizing& shape, Index position) {
    const Index channel = peel(position, shape.channels);
    const float column = peel(position, shape.width.output),
                row = peel(position, shape.height.output);
    const float y = op_mul(row + shape.centre, shape.height.scale);
    return {position, channel, y, op_mul(column + shape.centre, shape.width.scale)};
}

// The cell's counterpart in the pixel that holds a point, or in the nearest one.
__device__ __forceinline__ Index source(const Resizing& shape, const Place& place, float y,
                                        float x) {
    const u32 row = minimum(u32(op_relu(y)), shape.height.input - 1);
    const u32 column = minimum(u32(op_relu(x)), shape.width.input - 1);
    const Index pixel = (place.image * shape.height.input + row) * shape.width.input + column;
    return pixel * Index(shape.channels.size) + place.channel;
}

extern "C" __global__ void nearest(const Cell* input, Cell* output, Resizing shape) {
    const auto read = [&](Index position) {
        const Place place = locate(shape, position);
        const float y = shape.rounds ? round(place.y) : place.y,
                    x = shape.rounds ? round(place.x) : place.x;
        return input[source(shape, place, y, x)];
    };
    each_cell(Index(shape.cells), read,
              [&](Index position, Cell cell) { output[position] = cell; });
}

constexpr int FLOATS = (sizeof(Cell) + 3) / 4;
typedef Pack<float, FLOATS> Floats;

__device__ __forceinline__ Floats mix(Floats a, Floats b, float weight) {
#pragma unroll
    for (int i = 0; i < FLOATS; i++) a.lanes[i] += op_mul(b.lanes[i] - a.lanes[i], weight);
    return a;
}

extern "C" __global__ void bilinear(const Floats* input, Floats* output, Resizing shape) {
    const auto read = [&](Index position) {
        const Place place = locate(shape, position);
        const float y = place.y - shape.centre, x = place.x - shape.centre;
        const auto along = [&](float row) {
            return mix(input[source(shape, place, row, x)],
                       input[source(shape, place, row, ceil(x))], x - floor(x));
        };
        return mix(along(y), along(ceil(y)), y - floor(y));
    };
    each_cell(Index(shape.cells), read,
              [&](Index position, Floats cell) { output[position] = cell; });
}
