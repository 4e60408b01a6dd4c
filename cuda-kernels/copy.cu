// Moves data without looking at it. The prelude defines `Index`, and the `Cell` of 1 to 16 bytes
// in which all sizes are counted.

// An integer of a width that only the host knows, without its sign.
__device__ __forceinline__ u64 load_bits(const void* data, Index position, u64 width) {
    if (width == 4) return ((const u32*)data)[position];
    if (width == 8) return ((const u64*)data)[position];
    return width == 2 ? ((const u16*)data)[position] : ((const u8*)data)[position];
}

// The output is a matrix whose cell is at `rows[row] + columns[column]` of the input, where it is
// the rows that run along memory. A block of TILE × BANDS threads turns one tile.
constexpr int TILE = 32, BANDS = 4;
struct Transposition {
    Walk rows, columns;
    u64 height, width;
    Divisor tiles_across;
};

extern "C" __global__ void transpose(const Cell* __restrict__ input, Cell* __restrict__ output,
                                     Transposition shape) {
    // The odd length keeps a column's cells in different banks.
    __shared__ Cell tile[TILE][TILE + 1];
    __shared__ i64 column_offsets[TILE];
    Index down = blockIdx.x;
    const Index left = peel(down, shape.tiles_across) * TILE, top = down * TILE;
    const Index height = shape.height, width = shape.width;
    const int lane = threadIdx.x, band = threadIdx.y;

    // Beyond the edges the last row or column is read again, and never written.
    if (band == 0)
        column_offsets[lane] = walk_offset(shape.columns, minimum<Index>(left + lane, width - 1));
    const Cell* row = input + walk_offset(shape.rows, minimum<Index>(top + lane, height - 1));
    __syncthreads();
    Cell cells[TILE / BANDS];
#pragma unroll
    for (int i = 0; i < TILE / BANDS; i++) cells[i] = row[column_offsets[i * BANDS + band]];
#pragma unroll
    for (int i = 0; i < TILE / BANDS; i++) tile[i * BANDS + band][lane] = cells[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TILE / BANDS; i++) {
        const int line = i * BANDS + band;
        if (top + line < height && left + lane < width) {
            output[(top + line) * width + left + lane] = tile[lane][line];
        }
    }
}

// Matrices that lie side by side in some columns of a whole one. Where each part `ends` is counted
// from `first_column`.
constexpr int MOST_PARTS = 32;
struct Parts {
    u64 cells, count, whole_width, first_column;
    Divisor width;
    u64 ends[MOST_PARTS];
};
struct Addresses { Cell* of[MOST_PARTS]; };

__device__ __forceinline__ Index in_whole(const Parts& parts, Index position) {
    const Index column = peel(position, parts.width);
    return position * Index(parts.whole_width) + Index(parts.first_column) + column;
}

__device__ __forceinline__ Cell* in_part(const Parts& parts, const Addresses& addresses,
                                         Index position) {
    const Index column = peel(position, parts.width);
    int part = 0;
    for (int end = parts.count; end - part > 1;) {
        const int middle = (part + end) / 2;
        if (column < Index(parts.ends[middle - 1])) end = middle;
        else part = middle;
    }
    const Index start = part ? parts.ends[part - 1] : 0, width = Index(parts.ends[part]) - start;
    return addresses.of[part] + (position * width + column - start);
}

extern "C" __global__ void concat(Cell* whole, Parts parts, Addresses addresses) {
    each_cell(
        Index(parts.cells), [&](Index position) { return *in_part(parts, addresses, position); },
        [&](Index position, Cell cell) { whole[in_whole(parts, position)] = cell; });
}

extern "C" __global__ void split(const Cell* whole, Parts parts, Addresses addresses) {
    each_cell(
        Index(parts.cells), [&](Index position) { return whole[in_whole(parts, position)]; },
        [&](Index position, Cell cell) { *in_part(parts, addresses, position) = cell; });
}

// The axes come innermost first. A mirror repeats the `edge` cells at each end: none or one.
struct Padding {
    u64 cells, rank, element_width, is_mirror, edge;
    struct {
        Divisor padded;
        u64 before, size;
    } axes[8];
};

// A cell full of one element, or of zeros.
__device__ __forceinline__ Cell filled(const void* element, u64 width) {
    u64 bits = element ? load_bits(element, 0, width) : 0;
    for (; width < 8; width *= 2) bits |= bits << 8 * width;
    Cell cell;
    for (auto& word : cell.lanes) word = bits;
    return cell;
}

extern "C" __global__ void pad(const Cell* input, const void* fill, Cell* output, Padding padding) {
    const auto read = [&](Index position) {
        Index source = 0, stride = 1;
        bool is_inside = true;
#pragma unroll 1
        for (int axis = 0; axis < int(padding.rank); axis++) {
            const Index place = peel(position, padding.axes[axis].padded), edge = padding.edge;
            const Index before = padding.axes[axis].before, size = padding.axes[axis].size;
            Index own = place - before;
            if (own >= size) {
                is_inside = padding.is_mirror;
                own = place < before ? before - place - edge : 2 * size + edge - 2 - own;
            }
            source += own * stride;
            stride *= size;
        }
        return is_inside ? Cell(input[source]) : filled(fill, padding.element_width);
    };
    each_cell(Index(padding.cells), read,
              [&](Index position, Cell cell) { output[position] = cell; });
}

// The input as [batch, outer, length, inner], and the output as [batch, outer, picks, inner].
// `sign` is the sign bit of the indices' type, if it has one.
struct Gathering {
    u64 cells, length, index_width, sign;
    Divisor inner, picks, outer;
};

__device__ __forceinline__ u64 load_index(const void* indices, Index position,
                                          const Gathering& shape) {
    return (load_bits(indices, position, shape.index_width) ^ shape.sign) - shape.sign;
}

extern "C" __global__ void gather(const Cell* input, const void* indices, Cell* output,
                                  Gathering shape, Fault fault) {
    bool is_at_fault = false;
    const auto read = [&](Index row) {
        const Index column = peel(row, shape.inner), pick = peel(row, shape.picks);
        const Index batch = quotient(row, shape.outer.reciprocal);
        const u64 index = load_index(indices, batch * Index(shape.picks.size) + pick, shape);
        is_at_fault |= index >= shape.length;
        if (index >= shape.length) return Cell{};
        return Cell(
            input[(row * Index(shape.length) + Index(index)) * Index(shape.inner.size) + column]);
    };
    each_cell(Index(shape.cells), read,
              [&](Index position, Cell cell) { output[position] = cell; });

    // Whichever thread comes first names the first bad index.
    if (is_at_fault && claim(fault)) {
        Index position = 0;
        while (load_index(indices, position, shape) < shape.length) position++;
        fault.record[1] = load_index(indices, position, shape);
        fault.record[2] = position;
    }
}
