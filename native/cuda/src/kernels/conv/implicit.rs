//! Convolution as a matrix product that reads its windows in place.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::{Conv, ConvGeometry, ConvKind, WindowAxis};
use tenon_core::{DType, Launch, Result, error};
use tenon_gpu::{Products, Tile, Tiling};

use super::Operands;
use crate::kernels::product::product_typedefs;
use crate::kernels::window::{THREADS, Window, lanes, prelude};
use crate::kernels::{Dims, Site, SourceFile};

static FILE: SourceFile = source!("window.cu", "conv.cu");

/// For float32. The efficiencies are counted in the code for sm_90, where none of these spills.
const TILES: [Tile; 4] = [
    Tile { size: [128, 128], own: [8, 8], resident: 2, efficiency: 0.81 },
    Tile { size: [128, 64], own: [8, 8], resident: 3, efficiency: 0.83 },
    Tile { size: [64, 64], own: [4, 4], resident: 3, efficiency: 0.7 },
    Tile { size: [128, 16], own: [4, 4], resident: 4, efficiency: 0.6 },
];

/// For the other types, whose sums may take two registers each.
const PLAIN_TILE: Tile = Tile { resident: 2, ..TILES[2] };

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Convolution {
    window: Window,
    periods: [u32; 3],
    reads: u32,
    writes: u32,
    groups: u32,
    batch: u32,
    tiles: [u32; 2],
    count: u32,
}

pub(super) fn specialize(conv: &Conv, geometry: ConvGeometry, site: Site) -> Result<Launch> {
    let ConvGeometry { batch, axes, in_channels, out_channels, groups } = geometry;
    let (dtype, epilogue) = (site.outputs[0].dtype, conv.epilogue);
    let is_transposed = conv.kind == ConvKind::Transposed;
    let (reads, writes) = match is_transposed {
        true => (out_channels / groups, in_channels / groups),
        false => (in_channels / groups, out_channels / groups),
    };
    let mut products = Products { count: groups, rows: batch, depth: reads, columns: writes };
    for axis in &axes {
        let (phases, pixels, taps) =
            if is_transposed { largest_phase(axis) } else { (1, axis.output, axis.taps) };
        products.count *= phases;
        products.rows *= pixels;
        products.depth *= taps;
    }

    let (read_lanes, write_lanes) = (lanes(dtype, reads), lanes(dtype, writes));
    let tiles: &[Tile] = match dtype {
        DType::F32 if read_lanes > 1 && write_lanes > 1 => &TILES,
        // Single loads take more registers than the largest tile leaves.
        DType::F32 => &TILES[1..],
        _ => &[PLAIN_TILE],
    };
    let Tiling { tile, splits } = products.tiling(tiles, site.multiprocessors);
    let [down, across] = products.tiles(tile);
    let blocks = i32::try_from(products.count * down * across)
        .map_err(|_| error!(Unimplemented, "the convolution has more tiles than a grid holds"))?;
    let dims = Dims {
        grid: [blocks as u32, splits as u32, 1],
        block: [tile.threads() as u32, 1, 1],
        shared_bytes: 0,
    };
    let count = site.outputs[0].sizes().iter().product::<usize>();
    let convolution = Convolution {
        window: Window::new(axes)?,
        periods: axes.map(|axis| period(&axis) as u32),
        reads: reads as u32,
        writes: writes as u32,
        groups: groups as u32,
        batch: batch as u32,
        tiles: [down as u32, across as u32],
        count: count as u32,
    };

    let constants = [
        ("TRANSPOSED", usize::from(is_transposed)),
        ("ROWS", tile.size[0]),
        ("COLUMNS", tile.size[1]),
        ("OWN_ROWS", tile.own[0]),
        ("OWN_COLUMNS", tile.own[1]),
        ("RESIDENT", tile.resident),
        ("READ_LANES", read_lanes),
        ("WRITE_LANES", write_lanes),
    ];
    let prelude = prelude(&product_typedefs(dtype), epilogue.activation, &constants);
    let convolve = site.function(&FILE, &prelude, "convolve")?;
    let join = site.function(&FILE, &prelude, "join")?;
    let parts_bytes = (splits > 1).then_some(splits * count * dtype.width().max(4));
    site.launch(move |stream, inputs, outputs| {
        let Operands { x, filter, sink } = Operands::new(stream, epilogue, inputs, &outputs[0])?;
        let parts = parts_bytes.map(|bytes| stream.scratch(bytes)).transpose()?;
        let kernel = sink.pass(stream.kernel(&convolve, dims).tensor(&x).tensor(&filter));
        kernel.optional(parts.as_ref()).value(convolution).enqueue()?;
        let Some(parts) = parts else { return Ok(()) };
        let kernel = stream.kernel(&join, Dims::linear(count / write_lanes, THREADS));
        let kernel = sink.pass(kernel.tensor(&parts)).value(splits as u32);
        kernel.value((groups * writes) as u32).value(count as u32).enqueue()
    })
}

/// How many phases an axis of a transposed convolution has, and the most pixels and taps of one.
fn largest_phase(axis: &WindowAxis) -> (usize, usize, usize) {
    (
        axis.stride.min(axis.input),
        axis.input.div_ceil(axis.stride),
        axis.taps.div_ceil(period(axis)),
    )
}

/// The fewest taps that span a whole number of strides.
fn period(axis: &WindowAxis) -> usize {
    axis.stride / num_integer::gcd(axis.stride, axis.dilation)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes with which `every_tile` compares the kernel with the CPU.
    #[test]
    fn each_tile_has_sizes_that_it_serves() {
        let sizes = [(33_700, 124), (67_500, 60), (16_800, 60), (700, 12)];
        let products = sizes.map(|(rows, columns)| Products { count: 1, rows, depth: 36, columns });
        assert_eq!(products.map(|products| products.tiling(&TILES, 132).tile), TILES);
    }
}
