//! Images at another size.

use tenon_core::op::Resize;
use tenon_core::{DType, Result, Value};

use super::Rule::One;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("ResizeBilinear", One(|cx| resize(cx, true))),
    ("ResizeNearestNeighbor", One(|cx| resize(cx, false))),
];

fn resize(cx: &Context, bilinear: bool) -> Result<Value> {
    let [images, size] = cx.inputs()?;
    let images = if bilinear { cx.cast(images, DType::F32)? } else { images };
    let (align_corners, half_pixel) = (cx.attr("align_corners")?, cx.attr("half_pixel_centers")?);
    cx.add(Resize { bilinear, align_corners, half_pixel }, &[images, size])
}
