//! The gradients of pooling and resizing.
//!
//! These ops work on one axis after another, and along each an output is linked to a few inputs.
//! A table, made from the shapes alone, lists the outputs that each input is linked to. With it
//! the inputs gather their shares, so nothing has to be scattered.

use tenon_core::op::{
    ArgReduce, Binary, Gather, Pool, PoolKind, Reduction, Resize, ResizeAxis, WindowAxis,
};
use tenon_core::{DType, Fact, Op, Result, Shape, Tensor, Value, ensure};

use super::{check_gradient, derive, sized};
use crate::lower::Context;
use crate::ops::layout::Layout;

pub fn average_pool(cx: &Context, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let (sizes, dy) = (layout.per_axis(cx, cx.input(0)?, rank)?, layout.image(cx, 1, rank)?);
    let (pooling, shapes) = (Pooling::of(cx, rank)?, [sizes, cx.shape(dy)?]);
    let dx = (1..rank - 1).try_fold(cx.widen(dy)?, |dy, axis| {
        let pooling = pooling.clone();
        let links = derive(cx, shapes, link_tables(), move |shapes| {
            window_links(pooling.axis(shapes, axis)?, |_, taps| 1.0 / taps as f64)
        })?;
        spread(cx, dy, axis, links)
    })?;
    layout.leave(cx, cx.cast(cx.reshape(dx, sizes)?, cx.output_dtype()?)?)
}

/// A window's gradient goes to its first maximum.
pub fn max_pool(cx: &Context, rank: usize) -> Result<Value> {
    let layout = Layout::of(cx)?;
    let (mut x, dy) = (layout.image(cx, 0, rank)?, layout.image(cx, 2, rank)?);
    let complaint = "the gradient must have the shape of the pooled result";
    let mut dy = cx.expect(&[dy, layout.image(cx, 1, rank)?], "*,*", complaint)?;
    let (pooling, shapes) = (Pooling::of(cx, rank)?, [cx.shape(x)?, cx.shape(dy)?]);

    let mut stages = Vec::new();
    for axis in (1..rank - 1).rev() {
        let (pooling, [outputs, numbers]) = (pooling.clone(), link_tables());
        let tables = [outputs.clone(), outputs, numbers];
        let [taps, outputs, numbers] = derive(cx, shapes, tables, move |shapes| {
            let window = pooling.axis(shapes, axis)?;
            // Taps are numbered from 1 here, as 0 marks what is no link.
            let [outputs, numbers] = window_links(window, |tap, _| tap as f64 + 1.0)?;
            Ok([window_taps(window)?, outputs, numbers])
        })?;
        let windows = gather(cx, x, axis, taps)?;
        let first_maximum = ArgReduce { largest: true, dtype: DType::I32 };
        let winners = cx.add(first_maximum, &[windows, cx.int(axis as i64 + 1)])?;
        x = cx.reduce(Reduction::Max, windows, [axis + 1])?;
        stages.push((axis, winners, outputs, numbers));
    }
    for (axis, winners, outputs, numbers) in stages.into_iter().rev() {
        let taps = cx.binary(numbers, Binary::Sub, cx.scalar(DType::F64, 1.0)?)?;
        let taps = along(cx, cx.cast(taps, DType::I32)?, axis, rank)?;
        let has_won = cx.binary(gather(cx, winners, axis, outputs)?, Binary::Equal, taps)?;
        let (shares, zero) = (gather(cx, dy, axis, outputs)?, cx.zero(cx.dtype(dy))?);
        dy =
            cx.reduce(Reduction::Sum, cx.add(Op::Select, &[has_won, shares, zero])?, [axis + 1])?;
    }
    layout.leave(cx, cx.reshape(dy, shapes[0])?)
}

pub fn bilinear(cx: &Context) -> Result<Value> {
    let [dy, x] = cx.inputs()?;
    let complaint =
        "the gradient and the images must have rank 4, and differ in no batch or channels";
    let dy = cx.expect(&[dy, x], "n__c,n__c", complaint)?;
    resize(cx, true, dy, cx.sizes(x, 1..3)?)
}

pub fn nearest(cx: &Context) -> Result<Value> {
    let [dy, size] = cx.inputs()?;
    let dy = cx.ensure(dy, Shape::of_rank(4))?;
    let dy = if cx.dtype(dy).is_integer() { cx.cast(dy, DType::F64)? } else { cx.widen(dy)? };
    resize(cx, false, dy, cx.cast(cx.ensure(size, Shape::of_sizes(&[2]))?, DType::I64)?)
}

fn resize(cx: &Context, bilinear: bool, dy: Value, old_size: Value) -> Result<Value> {
    let (align_corners, half_pixel) = (cx.attr("align_corners")?, cx.attr("half_pixel_centers")?);
    let resize = Resize { bilinear, align_corners, half_pixel };
    let sizes = cx.concat(&[cx.sizes(dy, [0])?, old_size, cx.sizes(dy, [3])?], 0)?;
    let shapes = [sizes, cx.sizes(dy, 1..3)?];
    let dx = (1..3).try_fold(dy, |dy, axis| {
        let links = derive(cx, shapes, link_tables(), move |[sizes, new_size]| {
            let x = sized(&sizes)?;
            let y = Op::from(resize).infer(&[&x, &new_size])?.remove(0);
            resize_links(resize, resize.axes(&x, &y)[axis - 1])
        })?;
        spread(cx, dy, axis, links)
    })?;
    cx.cast(cx.reshape(dx, sizes)?, cx.output_dtype()?)
}

/// For each input position of an axis, the weighted sum of the gradients that it is linked to.
fn spread(cx: &Context, dy: Value, axis: usize, [outputs, weights]: [Value; 2]) -> Result<Value> {
    let weights = along(cx, cx.cast(weights, cx.dtype(dy))?, axis, cx.rank(dy)?)?;
    let shares = cx.binary(gather(cx, dy, axis, outputs)?, Binary::MulNoNan, weights)?;
    cx.reduce(Reduction::Sum, shares, [axis + 1])
}

fn gather(cx: &Context, x: Value, axis: usize, table: Value) -> Result<Value> {
    cx.add(Gather::default(), &[x, table, cx.int(axis as i64)])
}

/// Lines a table up with what was gathered by it from this axis of a tensor of this rank.
fn along(cx: &Context, table: Value, axis: usize, rank: usize) -> Result<Value> {
    (axis + 1..rank).try_fold(table, |table, _| cx.expand_dims(table, -1))
}

/// A node's pooling, in core's order of axes.
#[derive(Clone)]
struct Pooling {
    pool: Pool,
    window: Fact,
    strides: Fact,
}

impl Pooling {
    fn of(cx: &Context, rank: usize) -> Result<Self> {
        let layout = Layout::of(cx)?;
        let parameter = |name| {
            let spatial = layout.spatial_attr(cx, name, rank)?;
            cx.ints([1].into_iter().chain(spatial).chain([1])).map(|vector| cx.fact(vector))
        };
        // Both kinds have the same windows.
        let pool = Pool { kind: PoolKind::Max, padding: layout.padding(cx, rank)? };
        Ok(Self { pool, window: parameter("ksize")?, strides: parameter("strides")? })
    }

    /// The window along one axis, given the sizes of the input and of the gradient.
    fn axis(&self, [x_sizes, dy_sizes]: [Fact; 2], axis: usize) -> Result<WindowAxis> {
        let x = sized(&x_sizes)?;
        let inputs = [&x, &self.window, &self.strides];
        check_gradient(&dy_sizes, &Op::from(self.pool.clone()).infer(&inputs)?[0])?;
        Ok(self.pool.geometry(&inputs).axes[axis + 4 - x.sizes().len()])
    }
}

/// For each output, the inputs under its window. A window cut short repeats its last one.
fn window_taps(window: WindowAxis) -> Result<Tensor> {
    let width = window.taps.min(window.input).max(1);
    let mut table = Tensor::zeros(DType::I64, &[window.output, width])?;
    for (output, row) in table.data_mut::<i64>().chunks_mut(width).enumerate() {
        let covered = window.covered(output);
        ensure!(!covered.is_empty(), "a window lies wholly in the padding");
        let inputs = (covered.start..).map(|input| input.min(covered.end - 1) as i64);
        row.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = input);
    }
    Ok(table)
}

/// `weight` takes an input's place in a window, and how many inputs the window covers.
fn window_links(window: WindowAxis, weight: fn(usize, usize) -> f64) -> Result<[Tensor; 2]> {
    links(window.input, window.output, |output| {
        let covered = window.covered(output);
        let taps = covered.len();
        covered.enumerate().map(move |(tap, input)| (input, weight(tap, taps)))
    })
}

fn resize_links(resize: Resize, axis: ResizeAxis) -> Result<[Tensor; 2]> {
    links(axis.input, axis.output, |output| {
        let ([first, second], weight) = resize.sources(axis, output);
        let pair = [(first, 1.0 - f64::from(weight)), (second, weight.into())];
        pair.into_iter().filter(|&(_, weight)| weight != 0.0)
    })
}

/// The types and shapes of what [`links`] gives.
fn link_tables() -> [(DType, Shape); 2] {
    [DType::I64, DType::F64].map(|dtype| (dtype, Shape::of_rank(2)))
}

/// Turns each output's inputs and weights round, into two tables with a row for each input: its
/// outputs, and their weights. Zeros fill the rows up.
fn links<I: Iterator<Item = (usize, f64)>>(
    inputs: usize,
    outputs: usize,
    sources: impl Fn(usize) -> I,
) -> Result<[Tensor; 2]> {
    let mut counts = Tensor::zeros(DType::U64, &[inputs])?;
    let counts = counts.data_mut::<u64>();
    (0..outputs).flat_map(&sources).for_each(|(input, _)| counts[input] += 1);
    let width = counts.iter().max().map_or(0, |&most| most as usize);
    let table = |dtype| Tensor::zeros(dtype, &[inputs, width]);
    let (mut targets, mut weights) = (table(DType::I64)?, table(DType::F64)?);
    for output in 0..outputs {
        for (input, weight) in sources(output) {
            counts[input] -= 1;
            let slot = input * width + counts[input] as usize;
            targets.data_mut::<i64>()[slot] = output as i64;
            weights.data_mut::<f64>()[slot] = weight;
        }
    }
    Ok([targets, weights])
}
