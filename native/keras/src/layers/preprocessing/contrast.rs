//! The layers that spread an image's values over their range, also at inference.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{equal, floor, floor_div, minimum, range, select};

use super::encoding::Mode;
use super::images::read_layout;
use crate::formulas::{clip, is_nan, permute, reduce, reshape, reshape_to, size_of, stack};
use crate::layer::{Forward, Rules, Setup};
use crate::resizing::{as_batch, crop_box};

pub const RULES: Rules = &[
    ("AutoContrast", auto_contrast),
    ("ContrastLimitedAdaptiveHistogramEqualization", adaptive_equalization),
];

/// These layers work on the levels of a byte.
const LEVELS: i64 = 256;
const WHITE: f64 = (LEVELS - 1) as f64;

/// The values that stand for black and for white.
#[derive(Clone, Copy)]
struct ValueRange {
    low: f64,
    high: f64,
}

impl ValueRange {
    fn read(setup: &Setup) -> Result<Self> {
        match setup.get_or("value_range", vec![0.0, WHITE])?[..] {
            [first, second] => Ok(Self { low: first.min(second), high: first.max(second) }),
            _ => Err(setup.unsupported("value_range")),
        }
    }

    fn levels_of(self, values: Expr) -> Expr {
        // Dividing and multiplying by the same number could move a value to the level below.
        if (self.low, self.high) == (0.0, WHITE) {
            return values;
        }
        (values - self.low) / (self.high - self.low) * WHITE
    }

    fn values_of(self, levels: Expr) -> Expr {
        levels * ((self.high - self.low) / WHITE) + self.low
    }
}

/// Keras takes the extremes over the second and the third axis, wherever the channels are.
fn auto_contrast(setup: &Setup) -> Result<Forward> {
    read_layout(setup)?;
    let value_range = ValueRange::read(setup)?;
    Ok(Forward::new(move |call| {
        as_batch(call.float_input()?, false, &|images| {
            let [darkest, brightest] = ["Min", "Max"].map(|op| reduce(op, images, &[1, 2], true));
            let levels = (images - darkest) / (brightest - darkest) * WHITE;
            // A channel of one value stays as it is.
            Ok(select(is_nan(levels), images, value_range.values_of(levels)))
        })
    }))
}

/// CLAHE: each tile of a grid has its own equalisation, and a pixel mixes the four nearest.
fn adaptive_equalization(setup: &Setup) -> Result<Forward> {
    let is_channels_first = read_layout(setup)?;
    let value_range = ValueRange::read(setup)?;
    let clip_limit = setup.get_or("clip_limit", 4.0)?;
    let grid = setup.sizes_or("tile_grid_size", &[8, 8])?;
    let grid = [grid[0], grid[1]];
    Ok(Forward::new(move |call| {
        as_batch(call.input()?, is_channels_first, &|images| {
            let builder = images.builder;
            let levels = clip(value_range.levels_of(images.cast(DType::F32)), 0.0, WHITE);
            let size = [size_of(images, 1), size_of(images, 2)];
            let tile = [0, 1].map(|axis| floor_div(size[axis] - 1.0, grid[axis] as f64) + 1.0);
            let [below, right] = [0, 1].map(|axis| tile[axis] * grid[axis] as f64 - size[axis]);
            let zero = builder.int(0);
            let amounts = stack(&[builder.ints(&[0; 4]), stack(&[zero, below, right, zero], 0)], 1);
            let mode = [("mode", "SYMMETRIC".into())];
            let pixels = builder.op("MirrorPad", &[levels, amounts], &mode).cast(DType::I32);

            let tables = equalizing_tables(pixels, grid, tile, clip_limit)?;
            let equalized = crop_box(mix_tables(tables, pixels, grid, tile), [zero, zero], size);
            Ok(value_range.values_of(equalized).cast_like(images))
        })
    }))
}

/// The new level for each image, row and column of the grid, channel and old level, as one vector.
fn equalizing_tables<'a>(
    pixels: Expr<'a>,
    grid: [i64; 2],
    tile: [Expr<'a>; 2],
    clip_limit: f64,
) -> Result<Expr<'a>> {
    let builder = pixels.builder;
    let [rows, columns] = grid.map(|count| builder.int(count));
    let sizes = [size_of(pixels, 0), rows, tile[0], columns, tile[1], size_of(pixels, 3)];
    let tiles = permute(reshape_to(pixels, &sizes), &[0, 1, 3, 5, 2, 4]);
    let area = tile[0] * tile[1];
    let mut counts =
        Mode::Count.vectors(reshape_to(tiles, &[builder.int(-1), area]), LEVELS, None)?;

    let area = area.cast(DType::F32);
    if clip_limit > 0.0 {
        // What a level has beyond the limit is shared among all levels.
        let kept = minimum(counts, area * (clip_limit / LEVELS as f64));
        counts = kept + (counts - kept).sum_rows() / LEVELS as f64;
    }
    let sums = counts.binary("Cumsum", builder.int(-1));
    let black = reduce("Min", sums, &[-1], true);
    let span = select(equal(area, black), area.scalar(1.0), area - black);
    Ok(clip((sums - black) * WHITE / span, 0.0, WHITE).flatten())
}

/// Looks each pixel up in the tables of the four nearest tiles, and interpolates between those.
fn mix_tables<'a>(
    tables: Expr<'a>,
    pixels: Expr<'a>,
    grid: [i64; 2],
    tile: [Expr<'a>; 2],
) -> Expr<'a> {
    // For each position along an axis, the tile on either side of it and that tile's weight.
    let neighbours = |axis: usize, shape: &[i64]| {
        let positions = reshape(range(size_of(pixels, axis as i64 + 1)), shape).cast(DType::F32);
        let in_tiles = positions / tile[axis].cast(DType::F32) - 0.5;
        let before = floor(in_tiles);
        let within_grid = |tile| clip(tile, 0.0, (grid[axis] - 1) as f64).cast(DType::I32);
        let weight = in_tiles - before;
        [(within_grid(before), 1.0 - weight), (within_grid(before + 1.0), weight)]
    };
    let image = reshape(range(size_of(pixels, 0)), &[-1, 1, 1, 1]);
    let channels = size_of(pixels, 3);

    let mut mixed = tables.scalar(0.0);
    for (row, row_weight) in neighbours(0, &[-1, 1, 1]) {
        for (column, column_weight) in neighbours(1, &[-1, 1]) {
            let tile = (image * grid[0] as f64 + row) * grid[1] as f64 + column;
            let table = tile * channels + range(channels);
            let levels = tables.gather(table * LEVELS as f64 + pixels);
            mixed = mixed + levels * row_weight * column_weight;
        }
    }
    mixed
}
