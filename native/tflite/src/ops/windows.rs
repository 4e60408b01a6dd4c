//! Padding between elements, and reductions over sliding windows, as StableHLO defines them.
//!
//! Both work on one axis at a time, by gathering at computed indices.

use tenon_core::{Result, ensure, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    concat, equal, floor_div, floor_mod, greater_equal, less, logical_and, maximum, range, select,
};

use super::Table;
use crate::graph::Context;
use crate::graph::Rule::One;
use crate::schema;

pub const OPERATORS: Table = &[
    ("DILATE", One(dilate)),
    ("REDUCE_WINDOW", One(reduce_window)),
    ("STABLEHLO_PAD", One(pad)),
    ("STABLEHLO_REDUCE_WINDOW", One(pad_and_reduce_window)),
];

/// A way to combine elements: TensorFlow's ops for it along an axis, and for two operands.
pub struct Combiner {
    pub reduction: &'static str,
    pub binary: &'static str,
}

impl Combiner {
    /// The one that an operator computes, or that an option of `REDUCE_WINDOW` names.
    fn named(name: &str) -> Result<Self> {
        let (reduction, binary) = match name.trim_start_matches("STABLEHLO_") {
            "ADD" => ("Sum", "AddV2"),
            "MUL" | "MULTIPLY" => ("Prod", "Mul"),
            "MINIMUM" => ("Min", "Minimum"),
            "MAXIMUM" => ("Max", "Maximum"),
            "ALL" | "AND" | "LOGICAL_AND" => ("All", "LogicalAnd"),
            "ANY" | "LOGICAL_OR" => ("Any", "LogicalOr"),
            _ => return Err(error!(Unimplemented, "it combines elements by {name}")),
        };
        Ok(Self { reduction, binary })
    }

    /// What the operator's subgraph does. As in LiteRT, that must be one operator.
    pub fn of_body(cx: &Context) -> Result<Self> {
        match &cx.callee(0).operators[..] {
            [only] => Self::named(&only.name),
            _ => Err(error!(Unimplemented, "its subgraph must have one operator")),
        }
    }
}

/// The padding of one axis. A negative edge cuts elements off.
#[derive(Clone, Copy, PartialEq)]
struct AxisPadding {
    before: i64,
    after: i64,
    /// The distance between two of the input's elements in the result.
    spacing: i64,
}

impl AxisPadding {
    const NONE: Self = Self { before: 0, after: 0, spacing: 1 };
}

/// The windows along one axis.
#[derive(Clone, Copy)]
struct AxisWindow {
    size: i64,
    stride: i64,
    dilation: i64,
}

/// An option with one number for each axis. If it is absent, all are the default.
fn per_axis(cx: &Context, name: &str, count: usize, default: i64) -> Result<Vec<i64>> {
    let numbers = cx.options.numbers(name)?;
    ensure!(numbers.is_empty() || numbers.len() == count, "its {name} must have {count} numbers");
    Ok(if numbers.is_empty() { vec![default; count] } else { numbers })
}

/// An input with one constant for each axis.
fn constant_per_axis(cx: &Context, position: usize) -> Result<Vec<i64>> {
    let rank = cx.rank(0)?;
    let numbers = cx.stored(position)?.known_ints().filter(|numbers| numbers.len() == rank);
    numbers.ok_or_else(|| error!(Unimplemented, "its input {position} must be {rank} constants"))
}

fn dilate<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let spacings = constant_per_axis(cx, 1)?.into_iter();
    let paddings = spacings.map(|spacing| AxisPadding { spacing, ..AxisPadding::NONE });
    pad_axes(cx.stored(0)?, cx.scalar(2)?, paddings)
}

fn pad<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let rank = cx.rank(0)?;
    let before = per_axis(cx, "edge_padding_low", rank, 0)?;
    let after = per_axis(cx, "edge_padding_high", rank, 0)?;
    let between = per_axis(cx, "interior_padding", rank, 0)?;
    let paddings = (0..rank).map(|axis| AxisPadding {
        before: before[axis],
        after: after[axis],
        spacing: between[axis].saturating_add(1),
    });
    pad_axes(cx.stored(0)?, cx.scalar(1)?, paddings)
}

fn reduce_window<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let function = cx.options.choice("reduce_function", schema::REDUCE_WINDOW_FUNCTION)?;
    let combiner = Combiner::named(function)?;
    let windows =
        windows(constant_per_axis(cx, 2)?, constant_per_axis(cx, 3)?, constant_per_axis(cx, 4)?);
    reduce_axes(cx.stored(0)?, cx.scalar(1)?, combiner, windows)
}

fn pad_and_reduce_window<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let rank = cx.rank(0)?;
    let initial = cx.as_scalar(cx.real(1)?);
    let edges = per_axis(cx, "padding", 2 * rank, 0)?;
    let spacings = per_axis(cx, "base_dilations", rank, 1)?;
    let paddings = edges.chunks(2).zip(spacings);
    let paddings =
        paddings.map(|(it, spacing)| AxisPadding { before: it[0], after: it[1], spacing });
    let padded = pad_axes(cx.real(0)?, initial, paddings)?;

    let windows = windows(
        per_axis(cx, "window_dimensions", rank, 1)?,
        per_axis(cx, "window_strides", rank, 1)?,
        per_axis(cx, "window_dilations", rank, 1)?,
    );
    reduce_axes(padded, initial, Combiner::of_body(cx)?, windows)
}

fn windows(sizes: Vec<i64>, strides: Vec<i64>, dilations: Vec<i64>) -> Vec<AxisWindow> {
    let axes = sizes.into_iter().zip(strides).zip(dilations);
    axes.map(|((size, stride), dilation)| AxisWindow { size, stride, dilation }).collect()
}

fn gather_along<'a>(x: Expr<'a>, indices: Expr<'a>, axis: i64) -> Expr<'a> {
    x.builder.op("GatherV2", &[x, indices, x.builder.int(axis)], &[])
}

fn pad_axes<'a>(
    mut x: Expr<'a>,
    filler: Expr<'a>,
    paddings: impl Iterator<Item = AxisPadding>,
) -> Result<Expr<'a>> {
    let builder = x.builder;
    for (axis, padding) in (0..).zip(paddings).filter(|(_, it)| *it != AxisPadding::NONE) {
        ensure!(padding.spacing > 0, "its elements must be at least 1 apart");
        let size = x.size(builder.int(axis));
        let spacing = builder.int(padding.spacing);
        let before = builder.int(padding.before);
        let span = maximum((size - 1.0) * spacing + 1.0, 0.0);

        // Each position of the result, counted from the input's first element.
        let offsets = range(before + span + builder.int(padding.after)) - before;
        let is_inside = logical_and(greater_equal(offsets, 0.0), less(offsets, span));
        let has_element = logical_and(is_inside, equal(floor_mod(offsets, spacing), 0.0));
        // The other positions read a slice of the filler, which is put after the input.
        let indices = select(has_element, floor_div(offsets, spacing), size);
        let is_this_axis = equal(range(x.rank()), builder.int(axis));
        let slice_shape = select(is_this_axis, builder.int(1), x.shape());
        x = gather_along(
            concat(&[x, filler.binary("BroadcastTo", slice_shape)], axis),
            indices,
            axis,
        );
    }
    Ok(x)
}

fn reduce_axes<'a>(
    mut x: Expr<'a>,
    initial: Expr<'a>,
    combiner: Combiner,
    windows: Vec<AxisWindow>,
) -> Result<Expr<'a>> {
    let builder = x.builder;
    for (axis, AxisWindow { size, stride, dilation }) in (0..).zip(windows) {
        ensure!(size > 0 && stride > 0 && dilation > 0, "its windows' measures must be positive");
        if size == 1 && stride == 1 {
            continue;
        }
        let [size, stride, dilation] = [size, stride, dilation].map(|it| builder.int(it));
        let room = x.size(builder.int(axis)) - ((size - 1.0) * dilation + 1.0);
        let count = maximum(floor_div(room, stride) + 1.0, 0.0);
        let indices = (range(count) * stride).expand_dims(1) + range(size) * dilation;
        x = gather_along(x, indices, axis).binary(combiner.reduction, builder.int(axis + 1));
    }
    Ok(x.binary(combiner.binary, initial))
}
