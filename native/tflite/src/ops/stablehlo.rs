//! StableHLO's arithmetic, and its general gather and scatter.
//!
//! Those two have a tensor of *starts*, each the corner of a *window* of the operand. The elements
//! of all windows are addressed here by their offsets in the flattened operand.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    concat, greater_equal, less, logical_and, maximum, minimum, range, select,
};

use super::Table;
use super::windows::Combiner;
use crate::graph::Context;
use crate::graph::Rule::{One, Real, Stored};

pub const OPERATORS: Table = &[
    ("STABLEHLO_ADD", Real("AddV2")),
    ("STABLEHLO_AND", One(and)),
    ("STABLEHLO_GATHER", One(gather)),
    ("STABLEHLO_MAXIMUM", Real("Maximum")),
    ("STABLEHLO_MINIMUM", Real("Minimum")),
    ("STABLEHLO_MULTIPLY", Real("Mul")),
    ("STABLEHLO_SCATTER", One(scatter)),
    ("STABLEHLO_SHIFT_LEFT", Stored("LeftShift")),
];

const OPERAND: usize = 0;
const STARTS: usize = 1;

fn and<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    cx.on_stored(
        if cx.input(0)?.dtype()? == DType::Bool { "LogicalAnd" } else { "BitwiseAnd" },
        &[],
    )
}

fn gather<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let operand = cx.stored(OPERAND)?;
    let sizes: Vec<i64> = cx.options.numbers("slice_sizes")?;
    ensure!(sizes.len() == cx.rank(OPERAND)?, "its slices must have the operand's rank");
    let starts = Starts::new(cx, "start_index_map")?;
    let layout = Layout::new(cx, &starts, "offset_dims", "collapsed_slice_dims")?;

    let mut offsets = cx.builder.int(0);
    for (axis, size) in (0..).zip(sizes) {
        let size = cx.builder.int(size);
        let length = operand.size(cx.builder.int(axis));
        // A window that sticks out is moved back inside.
        let start = minimum(maximum(starts.along(axis), 0.0), length - size);
        offsets = offsets * length + layout.coordinates(start, axis, size);
    }
    Ok(operand.flatten().gather(offsets))
}

fn scatter<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let operand = cx.stored(OPERAND)?;
    let updates = cx.stored(2)?;
    let starts = Starts::new(cx, "scatter_dims_to_operand_dims")?;
    let layout = Layout::new(cx, &starts, "update_window_dims", "inserted_window_dims")?;

    let mut offsets = builder.int(0);
    let mut is_inside = less(offsets, 1.0);
    for axis in 0..cx.rank(OPERAND)? as i64 {
        let size =
            layout.position_of(axis).map_or(builder.int(1), |it| updates.size(builder.int(it)));
        let length = operand.size(builder.int(axis));
        let coordinates = layout.coordinates(starts.along(axis), axis, size);
        let fits = logical_and(greater_equal(coordinates, 0.0), less(coordinates, length));
        is_inside = logical_and(is_inside, fits);
        offsets = offsets * length + coordinates;
    }

    // Updates that fall outside go to one more element, which is then dropped.
    let count = operand.element_count();
    let offsets = select(is_inside, offsets, count).broadcast_like(updates).flatten();
    let flat = operand.flatten();
    let flat = concat(&[flat, flat.gather(builder.ints(&[0]))], 0);
    let updates = updates.flatten();
    // A subgraph with no operators returns the update.
    let updated = if cx.callee(0).operators.is_empty() {
        builder.op("TensorScatterUpdate", &[flat, offsets.expand_dims(1), updates], &[])
    } else {
        let combiner = Combiner::of_body(cx)?;
        let op = format!("UnsortedSegment{}", combiner.reduction);
        let terms = concat(&[flat, updates], 0);
        let segments = concat(&[range(count + 1.0), offsets], 0);
        builder.op(&op, &[terms, segments, count + 1.0], &[])
    };
    let kept = builder.op("Slice", &[updated, builder.ints(&[0]), count.expand_dims(0)], &[]);
    Ok(kept.reshape_like(operand))
}

/// The windows' corners.
struct Starts<'a> {
    /// Its axis `vector_axis` has a corner's coordinates, and its other axes are the *batch*.
    indices: Expr<'a>,
    vector_axis: i64,
    batch_rank: usize,
    /// The operand's axis for each of those coordinates. Along any other, a window starts at 0.
    operand_axes: Vec<i64>,
}

impl<'a> Starts<'a> {
    fn new(cx: &Context<'a>, axes_option: &str) -> Result<Self> {
        let mut indices = cx.stored(STARTS)?.cast(DType::I32);
        let mut rank = cx.rank(STARTS)?;
        let vector_axis = cx.options.int("index_vector_dim")?;
        ensure!((0..=rank as i64).contains(&vector_axis), "its indices have no axis {vector_axis}");
        if vector_axis == rank as i64 {
            indices = indices.expand_dims(vector_axis);
            rank += 1;
        }
        let operand_axes = cx.options.numbers(axes_option)?;
        Ok(Self { indices, vector_axis, batch_rank: rank - 1, operand_axes })
    }

    /// Each window's start along one of the operand's axes, in the shape of the batch.
    fn along(&self, axis: i64) -> Expr<'a> {
        let builder = self.indices.builder;
        let position = self.operand_axes.iter().position(|&it| it == axis);
        let inputs = [
            self.indices,
            builder.int(position.unwrap_or(0) as i64),
            builder.int(self.vector_axis),
        ];
        let starts = builder.op("GatherV2", &inputs, &[]);
        if position.is_some() { starts } else { starts * 0.0 }
    }
}

/// The axes of a gather's result or of a scatter's updates: those of the batch, and among them those
/// of a window.
struct Layout {
    rank: usize,
    /// Each of the operand's axes that a window has, with its position here.
    window_axes: Vec<(i64, i64)>,
}

impl Layout {
    fn new(cx: &Context, starts: &Starts, positions: &str, dropped_axes: &str) -> Result<Self> {
        let positions: Vec<i64> = cx.options.numbers(positions)?;
        let dropped: Vec<i64> = cx.options.numbers(dropped_axes)?;
        let kept = Vec::from_iter((0..cx.rank(OPERAND)? as i64).filter(|it| !dropped.contains(it)));
        let rank = starts.batch_rank + kept.len();
        let is_valid = positions.len() == kept.len()
            && positions.is_sorted_by(|a, b| a < b)
            && positions.iter().all(|it| (0..rank as i64).contains(it));
        ensure!(is_valid, "its windows' axes do not fit its operand");
        Ok(Self { rank, window_axes: kept.into_iter().zip(positions).collect() })
    }

    fn position_of(&self, axis: i64) -> Option<i64> {
        self.window_axes.iter().find(|(own, _)| *own == axis).map(|&(_, position)| position)
    }

    /// The coordinate of each element along one of the operand's axes, given the windows' starts and
    /// size along it. The result broadcasts to this layout.
    fn coordinates<'a>(&self, starts: Expr<'a>, axis: i64, size: Expr<'a>) -> Expr<'a> {
        let starts = self.window_axes.iter().fold(starts, |x, &(_, at)| x.expand_dims(at));
        let Some(position) = self.position_of(axis) else { return starts };
        let mut shape = vec![1; self.rank];
        shape[position as usize] = -1;
        starts + range(size).reshape(starts.builder.ints(&shape))
    }
}
