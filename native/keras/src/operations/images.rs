//! Operations on images, each of which is one image or a batch of them.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{exp, floor, floor_div, maximum, minimum, range, round, square};

use super::operands::Operands;
use super::shapes::{swap, with_rank};
use super::table::Formula::One;
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{
    self, fixed_size, int_list, move_axis, pad, permute, reduce, repeat, reshape, reshape_to,
    reverse, size_of, stack,
};
use crate::resizing::{
    Fit, INTERPOLATIONS, Resize, as_batch, crop_box, crop_center, pad_box, resample,
};

const RESIZE: &str = "images|image size interpolation antialias crop_to_aspect_ratio \
    pad_to_aspect_ratio fill_mode fill_value data_format";
const RESIZE_V1: &str = "images size method align_corners half_pixel_centers preserve_aspect_ratio";
const AFFINE: &str = "images|image transform interpolation fill_mode fill_value data_format";
const PATCHES: &str = "images|image size|sizes strides dilation_rate|rates padding data_format";
const PADDING: &str = "images|image top|top_padding|offset_height left|left_padding|offset_width \
    bottom|bottom_padding right|right_padding target_height target_width data_format";
const CROPPING: &str = "images|image top|top_cropping|offset_height \
    left|left_cropping|offset_width bottom|bottom_cropping right|right_cropping \
    target_height target_width data_format";
const TARGET: &str = "image target_height target_width method antialias";

pub const TABLE: Table = &[
    row("AffineTransform", AFFINE, One(|it| on_batch(it, affine))),
    row("CropImages tf.image.crop_to_bounding_box", CROPPING, One(|it| on_batch(it, crop))),
    row("ExtractPatches tf.image.extract_patches", PATCHES, One(|it| on_batch(it, patches))),
    row("GaussianBlur", "images kernel_size sigma data_format", One(|it| on_batch(it, blur))),
    row("PadImages tf.image.pad_to_bounding_box", PADDING, One(|it| on_batch(it, pad_images))),
    row("Resize", RESIZE, One(|it| on_batch(it, resize))),
    row("Unfold", "x kernel_size dilation padding stride", One(unfold)),
    row(
        "tf.compat.v1.image.resize tf.image.resize_images",
        RESIZE_V1,
        One(|it| on_batch(it, resize_by_method)),
    ),
    row("tf.image.central_crop", "image central_fraction", One(|it| on_batch(it, central_crop))),
    row("tf.image.flip_left_right", "image", One(|it| Ok(reverse(it.first()?, &[-2])))),
    row("tf.image.flip_up_down", "image", One(|it| Ok(reverse(it.first()?, &[-3])))),
    row(
        "tf.image.resize",
        "images size method preserve_aspect_ratio antialias",
        One(|it| on_batch(it, resize_v2)),
    ),
    row("tf.image.resize_bicubic", RESIZE_V1, One(|it| resize_v1(it, it.first()?, BICUBIC))),
    row("tf.image.resize_bilinear", RESIZE_V1, One(|it| resize_v1(it, it.first()?, BILINEAR))),
    row(
        "tf.image.resize_nearest_neighbor",
        RESIZE_V1,
        One(|it| resize_v1(it, it.first()?, NEAREST)),
    ),
    row("tf.image.resize_with_crop_or_pad", TARGET, One(|it| on_batch(it, crop_or_pad))),
    row("tf.image.resize_with_pad", TARGET, One(|it| on_batch(it, resize_with_pad))),
    row("tf.image.transpose", "image", One(|it| swap(it.first()?, -3, -2))),
];

const BICUBIC: &str = "ResizeBicubic";
const BILINEAR: &str = "ResizeBilinear";
const NEAREST: &str = "ResizeNearestNeighbor";

/// Applies a function of a batch of images whose channels are last.
pub fn on_batch<'a>(
    operands: &Operands<'a>,
    function: fn(&Operands<'a>, Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    as_batch(operands.first()?, operands.is_channels_first()?, &|images| function(operands, images))
}

fn resize<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let [Size(height), Size(width)] = operands.required::<Vec<Size>>("size")?[..] else {
        return Err(operands.unsupported("size"));
    };
    operands.choice("fill_mode", &[("constant", ())])?;
    let crops = operands.flag("crop_to_aspect_ratio")?;
    let pads = operands.flag("pad_to_aspect_ratio")?;
    let resize = Resize {
        size: [height, width],
        interpolation: operands.choice("interpolation", INTERPOLATIONS)?,
        antialias: operands.flag("antialias")?,
        fit: Fit::of(crops, pads, operands.or("fill_value", 0.0)?)?,
    };
    Ok(resize.apply(images))
}

/// The argument `size`, or the greatest size within it that has the images' own proportions.
fn target_size<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let size = operands.indices("size")?;
    if !operands.flag("preserve_aspect_ratio")? {
        return Ok(size);
    }
    let own = stack(&[size_of(images, 1), size_of(images, 2)], 0).cast(DType::F32);
    let scale = reduce("Min", size.cast(DType::F32) / own, &[0], false);
    Ok(round(own * scale).cast(DType::I32))
}

fn resize_v2<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let interpolation = operands.choice("method", INTERPOLATIONS)?;
    Ok(resample(images, target_size(operands, images)?, interpolation, operands.flag("antialias")?))
}

/// TensorFlow 1 numbers its methods, but also takes their names.
fn resize_by_method<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let ops = [("bilinear", BILINEAR), ("nearest", NEAREST), ("bicubic", BICUBIC)];
    let numbered = operands.required::<i64>("method").ok().and_then(|it| ops.get(it as usize));
    let op = numbered.map_or_else(|| operands.choice("method", &ops), |&(_, op)| Ok(op))?;
    resize_v1(operands, images, op)
}

fn resize_v1<'a>(operands: &Operands<'a>, images: Expr<'a>, op: &str) -> Result<Expr<'a>> {
    let attrs = [
        ("align_corners", operands.flag("align_corners")?.into()),
        ("half_pixel_centers", operands.flag("half_pixel_centers")?.into()),
    ];
    Ok(images.builder.op(op, &[images, target_size(operands, images)?], &attrs))
}

fn affine<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let interpolations = [("bilinear", "BILINEAR"), ("nearest", "NEAREST")];
    let fill_modes = [
        ("constant", "CONSTANT"),
        ("nearest", "NEAREST"),
        ("reflect", "REFLECT"),
        ("wrap", "WRAP"),
    ];
    let attrs = [
        ("interpolation", operands.choice("interpolation", &interpolations)?.into()),
        ("fill_mode", operands.choice("fill_mode", &fill_modes)?.into()),
    ];
    let transforms = with_rank(operands.typed("transform", DType::F32)?, 2)?;
    let size = stack(&[size_of(images, 1), size_of(images, 2)], 0);
    let inputs = [images, transforms, size, operands.like_or("fill_value", transforms, 0.0)?];
    Ok(images.builder.op("ImageProjectiveTransformV3", &inputs, &attrs))
}

fn patches<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let per_axis = |name| match operands.ints(name)?.as_deref() {
        None => Ok(None),
        Some(&[both]) => Ok(Some(int_list(&[1, both, both, 1]))),
        Some(&[rows, columns] | &[1, rows, columns, 1]) => {
            Ok(Some(int_list(&[1, rows, columns, 1])))
        }
        Some(_) => Err(operands.unsupported(name)),
    };
    let size = per_axis("size")?.ok_or_else(|| operands.unsupported("size"))?;
    let attrs = [
        ("strides", per_axis("strides")?.unwrap_or_else(|| size.clone())),
        ("ksizes", size),
        ("rates", per_axis("dilation_rate")?.unwrap_or_else(|| int_list(&[1; 4]))),
        ("padding", operands.choice("padding", &[("valid", "VALID"), ("same", "SAME")])?.into()),
    ];
    Ok(images.builder.op("ExtractImagePatches", &[images], &attrs))
}

/// An argument that has a number for the rows and one for the columns, or one for both.
fn rows_and_columns(operands: &Operands, name: &str, default: i64) -> Result<[i64; 2]> {
    match operands.ints(name)?.unwrap_or(vec![default])[..] {
        [both] if both >= 0 => Ok([both, both]),
        [rows, columns] if rows >= 0 && columns >= 0 => Ok([rows, columns]),
        _ => Err(operands.unsupported(name)),
    }
}

/// The patches of images whose channels are first. Each is a column, ordered by channel first.
fn unfold<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let images = move_axis(operands.first()?, 1, -1)?;
    let [rows, columns] = rows_and_columns(operands, "padding", 0)?;
    let padded = pad(images, &[[0, 0], [rows; 2], [columns; 2], [0, 0]])?;
    let mut attrs = vec![("padding", "VALID".into())];
    for (attr, name) in [("ksizes", "kernel_size"), ("rates", "dilation"), ("strides", "stride")] {
        let [rows, columns] = rows_and_columns(operands, name, 1)?;
        attrs.push((attr, int_list(&[1, rows, columns, 1])));
    }
    let patches = images.builder.op("ExtractImagePatches", &[padded], &attrs);

    let batch = size_of(images, 0);
    let count = size_of(patches, 1) * size_of(patches, 2);
    let by_channel =
        reshape_to(patches, &[batch, count, images.builder.int(-1), size_of(images, 3)]);
    Ok(reshape_to(permute(by_channel, &[0, 3, 2, 1]), &[batch, size_of(patches, 3), count]))
}

fn blur<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let sizes = rows_and_columns(operands, "kernel_size", 3)?;
    let sigmas: [f64; 2] = operands
        .or("sigma", vec![1.0; 2])?
        .try_into()
        .map_err(|_| operands.unsupported("sigma"))?;
    let [down, across] = [0, 1].map(|axis| {
        let center = (sizes[axis] - 1) as f64 / 2.0;
        let offsets = range(images.builder.int(sizes[axis])).cast_like(images) - center;
        let bell = exp(-0.5 * square(offsets / sigmas[axis]));
        bell / bell.sum_all()
    });
    let kernel = reshape(down.expand_dims(1) * across, &[sizes[0], sizes[1], 1, 1]);
    let kernel = repeat(kernel, fixed_size(images, 3)?, 2)?;
    let attrs = [("strides", int_list(&[1; 4])), ("padding", "SAME".into())];
    Ok(images.builder.op("DepthwiseConv2dNative", &[images, kernel], &attrs))
}

/// How much is added before and after the rows, and then the columns. Two of the two margins and
/// the target size are given. `sign` is 1 if the margins are added, and -1 if they are cut off.
fn margins(operands: &Operands, images: Expr, sign: i64) -> Result<[[i64; 2]; 2]> {
    let of_axis = |axis, before, after, target| {
        if operands.has(before) && operands.has(after) {
            return Ok([operands.int(before)?, operands.int(after)?]);
        }
        let both = sign * (operands.int(target)? - fixed_size(images, axis)?);
        let first = operands.int_or(before, both - operands.int_or(after, 0)?)?;
        Result::Ok([first, both - first])
    };
    let margins = [
        of_axis(1, "top", "bottom", "target_height")?,
        of_axis(2, "left", "right", "target_width")?,
    ];
    ensure!(margins.as_flattened().iter().all(|&it| it >= 0), "its margins must not be negative");
    Ok(margins)
}

fn pad_images<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let [rows, columns] = margins(operands, images, 1)?;
    pad(images, &[[0, 0], rows, columns, [0, 0]])
}

fn crop<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let [top, left, height, width] =
        ["top", "left", "target_height", "target_width"].map(|name| operands.indices(name));
    if let (Ok(top), Ok(left), Ok(height), Ok(width)) = (top, left, height, width) {
        return Ok(crop_box(images, [top, left], [height, width]));
    }
    let [rows, columns] = margins(operands, images, -1)?;
    Ok(formulas::crop(images, &[[0, 0], rows, columns]))
}

fn central_crop<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let fraction: f64 = operands.required("central_fraction")?;
    let kept = [1, 2].map(|axis| {
        let size = size_of(images, axis).cast(DType::F64);
        (size - 2.0 * floor((size - size * fraction) / 2.0)).cast(DType::I32)
    });
    Ok(crop_center(images, kept))
}

fn target<'a>(operands: &Operands<'a>) -> Result<[Expr<'a>; 2]> {
    Ok([operands.indices("target_height")?, operands.indices("target_width")?])
}

fn crop_or_pad<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let target = target(operands)?;
    let kept = [0, 1].map(|axis| minimum(size_of(images, axis as i64 + 1), target[axis]));
    let margins = [0, 1].map(|axis| floor_div(target[axis] - kept[axis], 2.0));
    Ok(pad_box(crop_center(images, kept), margins, target))
}

/// The images get as large as fits the target, and zeros fill the rest.
fn resize_with_pad<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    let target = target(operands)?;
    let wanted = target.map(|size| size.cast(DType::F32));
    let own = [1, 2].map(|axis| size_of(images, axis).cast(DType::F32));
    let ratio = maximum(own[0] / wanted[0], own[1] / wanted[1]);
    let size = stack(&own.map(|size| floor(size / ratio).cast(DType::I32)), 0);
    let margin = |axis: usize| maximum(floor((wanted[axis] - own[axis] / ratio) / 2.0), 0.0);
    let interpolation = operands.choice("method", INTERPOLATIONS)?;
    let resized = resample(images, size, interpolation, operands.flag("antialias")?);
    Ok(pad_box(resized, [0, 1].map(|axis| margin(axis).cast(DType::I32)), target))
}
