//! Python's `x[...]`, and other ways to take or replace a box of elements.

use tenon_core::{DType, Result, ensure, refuse};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{less, select};

use super::indexing::masked;
use super::operands::{Operand, Operands, elements_of};
use super::table::Formula::One;
use super::table::{Table, row};
use crate::config::Json;
use crate::formulas::{axis_of, stack};
use crate::layer::Argument;

const STRIDED: &str = "input_ begin end strides begin_mask end_mask ellipsis_mask \
    new_axis_mask shrink_axis_mask ~var";

pub const TABLE: Table = &[
    row("GetItem tf.__operators__.getitem", "x|tensor key|slice_spec ~var", One(get_item)),
    row("Slice tf.slice", "inputs|input_ start_indices|begin shape|size", One(slice)),
    row("SliceUpdate", "inputs start_indices updates", One(update_slice)),
    row("tf.strided_slice", STRIDED, One(strided_slice)),
];

/// The attributes of `StridedSlice`. Each has a bit for each part of the key.
const MASKS: [&str; 5] =
    ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
/// As many parts as TensorFlow's masks have bits for.
const MAX_PARTS: usize = 31;

/// What stands between two commas in `x[...]`.
#[derive(Clone, Copy)]
enum Part<'a> {
    Range { start: Option<Expr<'a>>, stop: Option<Expr<'a>>, step: Option<Expr<'a>> },
    Index(Expr<'a>),
    Ellipsis,
    NewAxis,
}

/// `x[start:stop]` along one axis.
pub fn slice_axis(x: Expr, axis: i64, start: Option<i64>, stop: Option<i64>) -> Result<Expr> {
    let mut parts = vec![Part::Range { start: None, stop: None, step: None }; axis_of(x, axis)?];
    let [start, stop] = [start, stop].map(|bound| bound.map(|bound| x.builder.int(bound)));
    parts.push(Part::Range { start, stop, step: None });
    subscript(x, &parts)
}

fn get_item<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    match operands.get("key") {
        None => subscript(x, &[Part::NewAxis]),
        Some(Argument::Tensor(mask)) if mask.dtype() == DType::Bool => masked(x, *mask, 0),
        Some(key) => {
            let parts = elements_of(key).into_iter().map(|part| read_part(operands, &part));
            subscript(x, &parts.collect::<Result<Vec<_>>>()?)
        }
    }
}

/// Keras 3 marks a slice as such and wraps its fields, and Keras 2 writes only the fields.
fn read_part<'a>(operands: &Operands<'a>, part: &Operand<'a>) -> Result<Part<'a>> {
    let index = |operand: &Operand<'a>| {
        let index = operands.convert(operand, DType::I64)?;
        ensure!(index.known_rank() == Some(0), "an index must be a single integer");
        // Python's bounds may be as large as `sys.maxsize`.
        let within_int32 = |int: i64| int.clamp(-i64::from(i32::MAX), i32::MAX.into());
        match index.known_ints() {
            Some(ints) => Ok(operands.builder.int(within_int32(ints[0]))),
            None => operands.convert(operand, DType::I32),
        }
    };
    let fields = field(part, "config").unwrap_or_else(|| part.clone());
    match (part, ["start", "stop", "step"].map(|key| field(&fields, key))) {
        (Argument::Plain(Json::Null), _) => Ok(Part::NewAxis),
        (Argument::Plain(json), _) if json["class_name"] == "__ellipsis__" => Ok(Part::Ellipsis),
        (_, [Some(start), Some(stop), Some(step)]) => {
            let bound = |it: &Operand<'a>| (!it.is_none()).then(|| index(it)).transpose();
            Ok(Part::Range { start: bound(&start)?, stop: bound(&stop)?, step: bound(&step)? })
        }
        _ => index(part).map(Part::Index),
    }
}

fn field<'a>(operand: &Operand<'a>, key: &str) -> Option<Operand<'a>> {
    match operand {
        Argument::Dict(fields) => fields.get(key).cloned(),
        Argument::Plain(json) => json.get(key).cloned().map(Argument::Plain),
        _ => None,
    }
}

fn subscript<'a>(x: Expr<'a>, parts: &[Part<'a>]) -> Result<Expr<'a>> {
    match parts.len() {
        0 => return Ok(x),
        1..=MAX_PARTS => {}
        count => refuse!("its key has {count} parts, which are too many"),
    }
    let builder = x.builder;
    let [mut begins, mut ends, mut strides] = [const { Vec::new() }; 3];
    let mut masks = [0i64; MASKS.len()];
    for (bit, &part) in parts.iter().enumerate() {
        let (begin, end, stride) = match part {
            Part::Range { start, stop, step } => (start, stop, step),
            Part::Index(index) => (Some(index), Some(index + 1.0), None),
            Part::Ellipsis | Part::NewAxis => (None, None, None),
        };
        begins.push(begin.unwrap_or_else(|| builder.int(0)));
        ends.push(end.unwrap_or_else(|| builder.int(0)));
        strides.push(stride.unwrap_or_else(|| builder.int(1)));

        let flags = [
            matches!(part, Part::Range { start: None, .. }),
            matches!(part, Part::Range { stop: None, .. }),
            matches!(part, Part::Ellipsis),
            matches!(part, Part::NewAxis),
            matches!(part, Part::Index(_)),
        ];
        masks.iter_mut().zip(flags).for_each(|(mask, flag)| *mask |= i64::from(flag) << bit);
    }
    let attrs = Vec::from_iter(MASKS.into_iter().zip(masks.map(Into::into)));
    let inputs = [x, stack(&begins, 0), stack(&ends, 0), stack(&strides, 0)];
    Ok(builder.op("StridedSlice", &inputs, &attrs))
}

fn strided_slice<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let begin = operands.indices("begin")?;
    let strides = operands.like("strides", begin)?.unwrap_or_else(|| begin.unary("OnesLike"));
    let attrs = MASKS.iter().map(|&mask| Ok((mask, operands.int_or(mask, 0)?.into())));
    let inputs = [operands.first()?, begin, operands.indices("end")?, strides];
    Ok(operands.builder.op("StridedSlice", &inputs, &attrs.collect::<Result<Vec<_>>>()?))
}

/// The argument `start_indices`, of which negative ones count from the end.
fn corner<'a>(operands: &Operands<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    let start = operands.indices("start_indices")?;
    let is_plain = start.known_ints().is_some_and(|ints| ints.iter().all(|&int| int >= 0));
    Ok(if is_plain { start } else { select(less(start, 0.0), start + x.shape(), start) })
}

fn slice<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    Ok(x.builder.op("Slice", &[x, corner(operands, x)?, operands.indices("shape")?], &[]))
}

fn update_slice<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let inputs = [x, operands.typed("updates", x.dtype())?, corner(operands, x)?];
    Ok(x.builder.op("XlaDynamicUpdateSlice", &inputs, &[]))
}
