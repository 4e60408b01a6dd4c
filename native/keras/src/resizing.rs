//! Resizing and cropping images, for layers and operations alike.
//!
//! Except for [`as_batch`], these take a batch of images whose channels are last.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{floor_div, maximum, minimum, round, zeros_like};

use crate::formulas::{move_axis, rank_of, saturate, size_of, squeeze, stack};

/// How the pixels between those of an image are made.
#[derive(Clone, Copy)]
pub enum Interpolation {
    /// An op that has no antialiasing.
    Op(&'static str),
    /// A kernel of `ScaleAndTranslate`.
    Kernel(&'static str),
    /// An op, and the kernel that takes its place with antialiasing.
    Either(&'static str, &'static str),
}

pub const BILINEAR: Interpolation = Interpolation::Either("ResizeBilinear", "triangle");

pub const INTERPOLATIONS: &[(&str, Interpolation)] = &[
    ("bilinear", BILINEAR),
    ("area", Interpolation::Op(AREA)),
    ("bicubic", Interpolation::Either("ResizeBicubic", "keyscubic")),
    ("gaussian", Interpolation::Kernel("gaussian")),
    ("lanczos3", Interpolation::Kernel("lanczos3")),
    ("lanczos5", Interpolation::Kernel("lanczos5")),
    ("mitchellcubic", Interpolation::Kernel("mitchellcubic")),
    ("nearest", Interpolation::Op("ResizeNearestNeighbor")),
];

const AREA: &str = "ResizeArea";

/// What is done with an image whose proportions are not those of the target.
#[derive(Clone, Copy)]
pub enum Fit {
    Stretch,
    Crop,
    /// It gets margins of this value.
    Pad(f64),
}

/// A change to a fixed height and width.
#[derive(Clone, Copy)]
pub struct Resize {
    pub size: [i64; 2],
    pub interpolation: Interpolation,
    pub antialias: bool,
    pub fit: Fit,
}

impl Fit {
    /// The meaning of `crop_to_aspect_ratio`, `pad_to_aspect_ratio` and `fill_value`.
    pub fn of(crops: bool, pads: bool, fill_value: f64) -> Result<Self> {
        ensure!(!(crops && pads), "it cannot both crop and pad to the aspect ratio");
        Ok(match (crops, pads) {
            (true, _) => Self::Crop,
            (_, true) => Self::Pad(fill_value),
            _ => Self::Stretch,
        })
    }
}

impl Resize {
    /// The result has the type of the images.
    pub fn apply<'a>(&self, images: Expr<'a>) -> Expr<'a> {
        let builder = images.builder;
        let own = [size_of(images, 1), size_of(images, 2)];
        // For each axis, the size that would give the target's proportions with the other's size.
        let proportional = |axis: usize| {
            floor_div(own[1 - axis] * self.size[axis] as f64, self.size[1 - axis] as f64)
        };
        let fitted = match self.fit {
            Fit::Stretch => images,
            Fit::Crop => {
                let kept = [0, 1].map(|axis| maximum(minimum(proportional(axis), own[axis]), 1.0));
                crop_center(images, kept)
            }
            Fit::Pad(value) => {
                let margin = |axis| floor_div(maximum(proportional(axis) - own[axis], 0.0), 2.0);
                let margins = stack(&[builder.int(0), margin(0), margin(1), builder.int(0)], 0);
                let inputs = [images, stack(&[margins, margins], 1), images.scalar(value)];
                builder.op("PadV2", &inputs, &[])
            }
        };

        let resized =
            resample(fitted, builder.ints(&self.size), self.interpolation, self.antialias);
        if images.dtype().is_integer() && resized.dtype().is_float() {
            return saturate(round(resized), images.dtype());
        }
        resized.cast_like(images)
    }
}

/// Applies a function of a batch whose channels are last, to one image or a batch in either layout.
pub fn as_batch<'a>(
    images: Expr<'a>,
    is_channels_first: bool,
    function: &dyn Fn(Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    let rank = rank_of(images)?;
    ensure!(rank == 3 || rank == 4, "it takes images of 3 or 4 axes, not of {rank}");
    let channels = if is_channels_first { 1 } else { -1 };
    let batch = if rank == 3 { images.expand_dims(0) } else { images };
    let result = move_axis(function(move_axis(batch, channels, -1)?)?, -1, channels)?;
    Ok(if rank == 3 { squeeze(result, 0) } else { result })
}

/// TensorFlow 2's `image.resize`. The result is float32, except with the nearest neighbour.
pub fn resample<'a>(
    images: Expr<'a>,
    size: Expr<'a>,
    interpolation: Interpolation,
    antialias: bool,
) -> Expr<'a> {
    let builder = images.builder;
    match (interpolation, antialias) {
        (Interpolation::Op(AREA), _) => images.binary(AREA, size),
        (Interpolation::Op(op), _) | (Interpolation::Either(op, _), false) => {
            builder.op(op, &[images, size], &[("half_pixel_centers", true.into())])
        }
        (Interpolation::Kernel(kernel), _) | (Interpolation::Either(_, kernel), true) => {
            let own_size = stack(&[size_of(images, 1), size_of(images, 2)], 0);
            let scale = size.cast(DType::F32) / own_size.cast(DType::F32);
            let attrs = [("kernel_type", kernel.into()), ("antialias", antialias.into())];
            builder.op("ScaleAndTranslate", &[images, size, scale, zeros_like(scale)], &attrs)
        }
    }
}

/// The box of a height and a width at the centre of each image.
pub fn crop_center<'a>(images: Expr<'a>, size: [Expr<'a>; 2]) -> Expr<'a> {
    let margin = |axis: usize| floor_div(size_of(images, axis as i64 + 1) - size[axis], 2.0);
    crop_box(images, [margin(0), margin(1)], size)
}

/// The box with a top left corner, a height and a width.
pub fn crop_box<'a>(images: Expr<'a>, corner: [Expr<'a>; 2], size: [Expr<'a>; 2]) -> Expr<'a> {
    let [start, all] = [0, -1].map(|int| images.builder.int(int));
    let begin = stack(&[start, corner[0], corner[1], start], 0);
    images.builder.op("Slice", &[images, begin, stack(&[all, size[0], size[1], all], 0)], &[])
}

/// Zeros of a height and a width, with each image's top left corner at a place in them.
pub fn pad_box<'a>(images: Expr<'a>, corner: [Expr<'a>; 2], size: [Expr<'a>; 2]) -> Expr<'a> {
    let none = images.builder.int(0);
    let rest = |axis: usize| size[axis] - corner[axis] - size_of(images, axis as i64 + 1);
    let before = stack(&[none, corner[0], corner[1], none], 0);
    images.binary("Pad", stack(&[before, stack(&[none, rest(0), rest(1), none], 0)], 1))
}
