//! Ops that read or write parts of a variable, picked by indices or by a slice.

use tenon_core::Result;
use tenon_core::op::Binary::{self, Add, Maximum, Minimum, Mul, Sub};
use tenon_core::op::View;

use super::Rule::{Any, One};
use super::Table;
use super::index::nd::{gather, scatter_parts};
use super::index::update::replace_parts;
use super::shape::strided_slice_view;
use super::variables::{Parts, outputs_of_update, read, write_parts};
use crate::lower::{Context, Lowered};

pub const OPS: Table = &[
    ("ResourceGatherNd", One(|cx| gather(cx, [read(cx, 0)?, cx.input(1)?]))),
    ("ResourceScatterAdd", Any(|cx| by_rows(cx, Some(Add)))),
    ("ResourceScatterMax", Any(|cx| by_rows(cx, Some(Maximum)))),
    ("ResourceScatterMin", Any(|cx| by_rows(cx, Some(Minimum)))),
    ("ResourceScatterMul", Any(|cx| by_rows(cx, Some(Mul)))),
    ("ResourceScatterNdAdd", Any(|cx| by_coordinates(cx, Some(Add)))),
    ("ResourceScatterNdSub", Any(|cx| by_coordinates(cx, Some(Sub)))),
    ("ResourceScatterNdUpdate", Any(|cx| by_coordinates(cx, None))),
    ("ResourceScatterSub", Any(|cx| by_rows(cx, Some(Sub)))),
    ("ResourceScatterUpdate", Any(|cx| by_rows(cx, None))),
    ("ResourceStridedSliceAssign", Any(by_slice)),
    ("ScatterAdd", Any(|cx| by_rows(cx, Some(Add)))),
    ("ScatterMax", Any(|cx| by_rows(cx, Some(Maximum)))),
    ("ScatterMin", Any(|cx| by_rows(cx, Some(Minimum)))),
    ("ScatterMul", Any(|cx| by_rows(cx, Some(Mul)))),
    ("ScatterNdAdd", Any(|cx| by_coordinates(cx, Some(Add)))),
    ("ScatterNdSub", Any(|cx| by_coordinates(cx, Some(Sub)))),
    ("ScatterNdUpdate", Any(|cx| by_coordinates(cx, None))),
    ("ScatterSub", Any(|cx| by_rows(cx, Some(Sub)))),
    ("ScatterUpdate", Any(|cx| by_rows(cx, None))),
    ("StridedSliceAssign", Any(by_slice)),
];

/// The updates are a row for each index, or one scalar for all the rows.
fn by_rows(cx: &Context, op: Option<Binary>) -> Result<Vec<Lowered>> {
    let (x, rows, mut updates) = (read(cx, 0)?, cx.input(1)?, cx.input(2)?);
    if cx.known_rank(updates).is_none_or(|rank| rank == 0) {
        let row = cx.add(View::Slice, &[cx.shape(x)?, cx.ints([1])?, cx.ints([-1])?])?;
        updates = cx.broadcast(updates, cx.concat(&[cx.shape(rows)?, row], 0)?)?;
    }
    update(cx, scatter_parts(cx, [x, cx.expand_dims(rows, -1)?, updates], op)?)
}

fn by_coordinates(cx: &Context, op: Option<Binary>) -> Result<Vec<Lowered>> {
    update(cx, scatter_parts(cx, [read(cx, 0)?, cx.input(1)?, cx.input(2)?], op)?)
}

fn by_slice(cx: &Context) -> Result<Vec<Lowered>> {
    let inputs = [read(cx, 0)?, cx.input(1)?, cx.input(2)?, cx.input(3)?, cx.input(4)?];
    update(cx, replace_parts(cx, strided_slice_view(cx)?, &inputs)?)
}

fn update(cx: &Context, parts: Parts) -> Result<Vec<Lowered>> {
    write_parts(cx, 0, parts)?;
    outputs_of_update(cx)
}
