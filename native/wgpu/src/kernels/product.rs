//! Matrix products, for `MatMul`, convolution and attention alike.

use tenon_core::Strided;
use tenon_core::op::{MatMul, MatMulGeometry};
use tenon_gpu::{Products, Tile, Tiling};

use super::Site;
use super::epilogue::Sink;
use crate::shader::{Place, Shader, wgsl};

/// Each takes a whole group of threads. The efficiencies are estimates.
const TILES: [Tile; 4] = [
    Tile { size: [64, 64], own: [4, 4], resident: 3, efficiency: 0.55 },
    Tile { size: [256, 16], own: [4, 4], resident: 3, efficiency: 0.5 },
    Tile { size: [128, 64], own: [8, 4], resident: 2, efficiency: 0.65 },
    Tile { size: [128, 128], own: [8, 8], resident: 1, efficiency: 0.75 },
];

/// The depth that a tile holds at a time, as in `product.wgsl`.
const STEP: usize = 16;

/// A deeper product is split, which keeps a thread's loops short.
const MOST_PART_DEPTH: usize = 8192;

/// One side of a product. Its *lines* are the rows of the left matrix, or the columns of the right.
pub(super) trait Side {
    /// Defines what `side.wgsl` asks for. Returns whether quads lie along the depth and are packed.
    fn define(
        &self,
        side: &'static str,
        shader: &mut Shader,
        lines: usize,
        depth: usize,
    ) -> [bool; 2];

    fn place(&self) -> Place;
}

/// Matrices in a tensor.
pub(super) struct Matrices {
    pub place: Place,
    pub starts: Strided,
    pub line_stride: usize,
    pub depth_stride: usize,
    /// If the depth comes in bands, their length and how far apart they are.
    pub bands: Option<[usize; 2]>,
}

impl Matrices {
    pub fn new(place: Place, starts: &Strided, [line_stride, depth_stride]: [usize; 2]) -> Self {
        Self { place, starts: starts.clone(), line_stride, depth_stride, bands: None }
    }
}

/// Whether a walk visits only multiples of four.
fn is_aligned(walk: &Strided) -> bool {
    let steps = walk.sizes.iter().zip(&walk.strides).filter(|(size, _)| **size > 1);
    walk.offset.is_multiple_of(4) && steps.into_iter().all(|(_, stride)| stride % 4 == 0)
}

impl Side for Matrices {
    fn define(
        &self,
        side: &'static str,
        shader: &mut Shader,
        lines: usize,
        depth: usize,
    ) -> [bool; 2] {
        let [band, band_stride] = self.bands.unwrap_or([depth, 0]);
        let packs = |stride: usize, others: [usize; 2]| {
            stride == 1
                && is_aligned(&self.starts)
                && others.iter().chain([&band_stride]).all(|size| size.is_multiple_of(4))
        };
        let along = packs(self.depth_stride, [band, self.line_stride]);
        let across = packs(self.line_stride, [lines, self.depth_stride]);
        shader
            .walk(&format!("{side}_start"), &self.starts)
            .number(format_args!("{side}_line_stride"), self.line_stride)
            .number(format_args!("{side}_depth_stride"), self.depth_stride)
            .number(format_args!("{side}_band"), band)
            .number(format_args!("{side}_band_stride"), band_stride)
            .flag(format_args!("{side}_HAS_BANDS"), self.bands.is_some())
            .include_for(side, wgsl!("matrices"));
        [along || !across, along || across]
    }

    fn place(&self) -> Place {
        self.place
    }
}

/// Where the rows of each product's result go.
pub(super) struct Results {
    pub sink: Sink,
    pub starts: Strided,
    pub row_stride: usize,
    /// How far apart the products are among the channels that a bias has.
    pub channels_per_product: usize,
}

impl Results {
    /// One after another.
    pub fn dense(sink: Sink, Products { count, rows, columns, .. }: Products) -> Self {
        let starts = Strided::contiguous(&[count, rows * columns]).select([0]);
        Self { sink, starts, row_stride: columns, channels_per_product: 0 }
    }

    fn define(&self, shader: &mut Shader, columns: usize, site: Site) {
        let is_packed = is_aligned(&self.starts) && (self.row_stride | columns).is_multiple_of(4);
        self.sink.define(shader, site, is_packed && site.cell().packs());
        shader
            .walk("y_start", &self.starts)
            .numbers([
                ("y_row_stride", self.row_stride),
                ("channels_per_product", self.channels_per_product),
            ])
            .include(wgsl!("results"));
    }
}

pub(super) fn matmul(matmul: &MatMul, site: Site) -> Vec<Shader> {
    let MatMulGeometry { m, k, n, a_starts, b_starts } =
        matmul.geometry(site.inputs, &site.outputs[0]);
    let products = Products { count: a_starts.count(), rows: m, depth: k, columns: n };
    let left =
        Matrices::new(Place::Input(0), &a_starts, if matmul.transpose_a { [1, m] } else { [k, 1] });
    let right =
        Matrices::new(Place::Input(1), &b_starts, if matmul.transpose_b { [k, 1] } else { [1, n] });
    multiply(
        products,
        [&left, &right],
        &Results::dense(Sink::output(matmul.epilogue), products),
        site,
    )
}

/// One shader, or two if the depth is split.
pub(super) fn multiply(
    products: Products,
    sides: [&dyn Side; 2],
    results: &Results,
    site: Site,
) -> Vec<Shader> {
    let (Products { count, rows, depth, columns }, cell) = (products, site.cell());
    let tiles = if cell.packs() { &TILES[..] } else { &TILES[..1] };
    let Tiling { tile, splits } = products.tiling(tiles, site.multiprocessors);
    let part_depth = depth.div_ceil(splits).clamp(1, MOST_PART_DEPTH).next_multiple_of(STEP);
    let (parts, [down, across]) = (depth.div_ceil(part_depth).max(1), products.tiles(tile));

    let mut last = Shader::computing(cell);
    last.numbers([("products", count), ("rows", rows), ("columns", columns)]);
    let mut first = last.clone();
    for (index, (name, lines)) in [("left", rows), ("right", columns)].into_iter().enumerate() {
        let [along_depth, is_packed] = sides[index].define(name, &mut first, lines, depth);
        first
            .read(name, sides[index].place(), cell, is_packed)
            .constant(format_args!("{name}_LINES"), tile.size[index])
            .flag(format_args!("{name}_ALONG_DEPTH"), along_depth)
            .flag(format_args!("{name}_IS_PACKED"), is_packed)
            .include_for(name, wgsl!("side"));
    }
    first
        .constant("OWN_DOWN", tile.own[0] / 4)
        .constant("OWN_ACROSS", tile.own[1] / 4)
        .numbers([
            ("depth", depth),
            ("part_depth", part_depth),
            ("tiles_down", down),
            ("tiles_across", across),
        ])
        .include(wgsl!("product"));
    first.flops_per_group = 2 * tile.size[0] * tile.size[1] * part_depth;
    let groups = parts * count * down * across;
    if parts == 1 {
        results.define(&mut first, columns, site);
        return vec![first.in_groups(groups)];
    }

    let quads = count * rows * columns.div_ceil(4);
    let scratch = Place::Scratch(0, parts * quads * 4 * cell.width());
    first.write("parts", scratch, cell, true).include(wgsl!("parts"));
    results.define(&mut last, columns, site);
    last.read("parts", scratch, cell, true).number("parts", parts).include(wgsl!("join"));
    last.turns = parts;
    vec![first.in_groups(groups), last.for_each(quads)]
}
