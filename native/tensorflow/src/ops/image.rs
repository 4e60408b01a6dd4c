//! Ops on batches of images, `[batch, height, width, channels]`.

use tenon_core::op::{Binary, Reduce, Reduction, Resize};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Size};
use tenon_core::pattern::SCALAR;
use tenon_core::{DType, Result, Shape, Value, ensure, refuse};
use tenon_host::FillKernel;
use tenon_host::image::{
    ColourTransform, CropAndResize, CropBoxGradient, CropImageGradient, DrawBoxes, FillMode,
    Filter, Interpolation, ProjectiveTransform, Resample, ResampleGradient, ResampleMethod,
    ScaleAndTranslate, ScaleAndTranslateGradient,
};

use super::Rule::One;
use super::Table;
use super::compose::clamp;
use super::layout::RANK_2D;
use crate::lower::Context;

pub const OPS: Table = &[
    ("AdjustContrast", One(adjust_contrast)),
    ("AdjustContrastv2", One(adjust_contrast)),
    ("AdjustHue", One(|cx| adjust_colour(cx, ColourTransform::AdjustHue))),
    ("AdjustSaturation", One(|cx| adjust_colour(cx, ColourTransform::AdjustSaturation))),
    ("CropAndResize", One(crop_and_resize)),
    ("CropAndResizeGradBoxes", One(crop_box_gradient)),
    ("CropAndResizeGradImage", One(crop_image_gradient)),
    ("DrawBoundingBoxes", One(draw_boxes)),
    ("DrawBoundingBoxesV2", One(draw_boxes)),
    ("HSVToRGB", One(|cx| map_colours(cx, ColourTransform::HsvToRgb, cx.all_inputs()?))),
    ("ImageProjectiveTransformV2", One(|cx| project(cx, cx.zero(DType::F32)?))),
    ("ImageProjectiveTransformV3", One(|cx| project(cx, cx.input(3)?))),
    ("RGBToHSV", One(|cx| map_colours(cx, ColourTransform::RgbToHsv, cx.all_inputs()?))),
    ("ResizeArea", One(|cx| resample(cx, ResampleMethod::Area))),
    ("ResizeBicubic", One(|cx| resample(cx, ResampleMethod::Bicubic))),
    ("ResizeBicubicGrad", One(bicubic_gradient)),
    ("ResizeBilinear", One(resize_bilinear)),
    ("ResizeNearestNeighbor", One(|cx| cx.direct(resize_op(cx, Interpolation::Nearest)?))),
    ("ScaleAndTranslate", One(|cx| scale_and_translate(cx, scaling(cx)?))),
    (
        "ScaleAndTranslateGrad",
        One(|cx| scale_and_translate(cx, ScaleAndTranslateGradient(scaling(cx)?))),
    ),
];

/// Core's op for a resize whose pixels line up as the node's attributes say.
pub fn resize_op(cx: &Context, interpolation: Interpolation) -> Result<Resize> {
    Ok(Resize {
        bilinear: interpolation == Interpolation::Bilinear,
        align_corners: cx.attr("align_corners")?,
        half_pixel: cx.attr_or("half_pixel_centers", false)?,
    })
}

fn resize_bilinear(cx: &Context) -> Result<Value> {
    let [images, size] = cx.inputs()?;
    let images = cx.cast(images, DType::F32)?;
    cx.add(resize_op(cx, Interpolation::Bilinear)?, &[images, size])
}

fn resampling(cx: &Context, method: ResampleMethod) -> Result<Resample> {
    // The kernel uses only how this op lines the pixels up, and ignores its interpolation.
    let grid = resize_op(cx, Interpolation::Bilinear)?;
    ensure!(!(grid.align_corners && grid.half_pixel), "aligned corners exclude half-pixel centres");
    Ok(Resample { method, grid })
}

fn resample(cx: &Context, method: ResampleMethod) -> Result<Value> {
    let [images, size] = cx.inputs()?;
    let images = cx.cast(images, DType::F32)?;
    cx.fill_on_host_with(resampling(cx, method)?, &[images, size], DType::F32)
}

fn bicubic_gradient(cx: &Context) -> Result<Value> {
    let kernel = ResampleGradient(resampling(cx, ResampleMethod::Bicubic)?);
    let dx = cx.fill_on_host_with(kernel, &cx.all_inputs()?, DType::F32)?;
    cx.cast(dx, cx.output_dtype()?)
}

fn scaling(cx: &Context) -> Result<ScaleAndTranslate> {
    Ok(ScaleAndTranslate { filter: filter(cx)?, antialias: cx.attr("antialias")? })
}

/// The forward op starts with the images and their new size. Its gradient starts with the gradient
/// of the new images, and the old ones.
fn scale_and_translate(cx: &Context, kernel: impl FillKernel) -> Result<Value> {
    let [first, second, scale, translation] = cx.inputs()?;
    let first = cx.cast(first, DType::F32)?;
    let scale = cx.ensure(scale, Shape::of_sizes(&[2]))?;
    let translation = cx.ensure(translation, Shape::of_sizes(&[2]))?;
    cx.fill_on_host_with(kernel, &[first, second, scale, translation], DType::F32)
}

fn filter(cx: &Context) -> Result<Filter> {
    let name: &str = cx.attr("kernel_type")?;
    Ok(match name.to_ascii_lowercase().as_str() {
        "box" => Filter::Box,
        "triangle" => Filter::Triangle,
        "gaussian" => Filter::Gaussian,
        "lanczos1" => Filter::Lanczos { radius: 1.0 },
        "lanczos3" => Filter::Lanczos { radius: 3.0 },
        "lanczos5" => Filter::Lanczos { radius: 5.0 },
        "keyscubic" => Filter::KEYS_CUBIC,
        "mitchellcubic" => Filter::Mitchell,
        _ => refuse!("there is no kernel type {name}"),
    })
}

fn crop_interpolation(cx: &Context) -> Result<Interpolation> {
    match cx.attr("method")? {
        "bilinear" => Ok(Interpolation::Bilinear),
        "nearest" => Ok(Interpolation::Nearest),
        other => refuse!("the method must be bilinear or nearest, not {other}"),
    }
}

fn crop_and_resize(cx: &Context) -> Result<Value> {
    let interpolation = crop_interpolation(cx)?;
    let extrapolation_value = cx.attr("extrapolation_value")?;
    let kernel = CropAndResize { interpolation, extrapolation_value };

    let [images, boxes, image_indices, size] = cx.inputs()?;
    let images = cx.cast(images, DType::F32)?;
    cx.fill_on_host_with(kernel, &[images, boxes, image_indices, size], DType::F32)
}

fn crop_image_gradient(cx: &Context) -> Result<Value> {
    let kernel = CropImageGradient { interpolation: crop_interpolation(cx)? };
    let [dy, boxes, image_indices, shape] = cx.inputs()?;
    let shape = cx.expect(&[(shape, &[Size(RANK_2D)])], "the images must have four sizes")?;
    let images = cx.broadcast(cx.zero(DType::F32)?, shape)?;
    let dx = cx.fill_on_host_with(kernel, &[images, boxes, image_indices, dy], DType::F32)?;
    cx.cast(dx, cx.output_dtype()?)
}

fn crop_box_gradient(cx: &Context) -> Result<Value> {
    ensure!(crop_interpolation(cx)? == Interpolation::Bilinear, "the method must be bilinear");
    let [dy, images, boxes, image_indices] = cx.inputs()?;
    let inputs = [cx.cast(images, DType::F32)?, boxes, image_indices, dy];
    cx.fill_on_host_with(CropBoxGradient, &inputs, DType::F32)
}

fn project(cx: &Context, fill_value: Value) -> Result<Value> {
    let fill_mode = match cx.attr("fill_mode")? {
        "CONSTANT" => FillMode::Constant,
        "NEAREST" => FillMode::Nearest,
        "REFLECT" => FillMode::Reflect,
        "WRAP" => FillMode::Wrap,
        other => refuse!("there is no fill mode {other}"),
    };
    let interpolation = match cx.attr("interpolation")? {
        "NEAREST" => Interpolation::Nearest,
        "BILINEAR" => Interpolation::Bilinear,
        other => refuse!("the interpolation must be NEAREST or BILINEAR, not {other}"),
    };

    let [images, transforms, size] = cx.inputs()?;
    let dtype = cx.dtype(images);
    // The fill value is rounded to the images' type, even where they are sampled as float32.
    let fill_value = cx.expect(&[(fill_value, SCALAR)], "the fill value must be a scalar")?;
    let fill_value = cx.cast(fill_value, dtype)?;
    let sample_dtype = match interpolation {
        Interpolation::Nearest => dtype,
        Interpolation::Bilinear => DType::F32,
    };

    let kernel = ProjectiveTransform { interpolation, fill_mode };
    let images = cx.cast(images, sample_dtype)?;
    let inputs = [images, transforms, size, cx.cast(fill_value, sample_dtype)?];
    cx.cast(cx.fill_on_host_with(kernel, &inputs, sample_dtype)?, dtype)
}

/// The images and the scalar amounts of an op that adjusts their colours.
fn adjustment_inputs(cx: &Context) -> Result<Vec<Value>> {
    let complaint = "it takes images of three axes or more, and scalars";
    cx.inputs_matching(&[&[AnyAxes, AnyAxis, AnyAxis, AnyAxis], SCALAR, SCALAR, SCALAR], complaint)
}

fn adjust_colour(cx: &Context, transform: ColourTransform) -> Result<Value> {
    map_colours(cx, transform, adjustment_inputs(cx)?)
}

fn map_colours(cx: &Context, transform: ColourTransform, mut inputs: Vec<Value>) -> Result<Value> {
    inputs[0] = cx.widen(inputs[0])?;
    let mapped = cx.fill_on_host_with(transform, &inputs, cx.dtype(inputs[0]))?;
    cx.cast(mapped, cx.output_dtype()?)
}

/// `(x - mean) * factor + mean`, with a mean for each channel of each image. The first version of
/// the op also takes a least and a greatest value for the result.
fn adjust_contrast(cx: &Context) -> Result<Value> {
    let inputs = adjustment_inputs(cx)?;
    let images = cx.cast(inputs[0], DType::F32)?;
    let factor = inputs[1];

    let height_and_width = cx.ints([-3, -2])?;
    let average = Reduce { reduction: Reduction::Mean, keep_dims: true };
    let mean = cx.add(average, &[images, height_and_width])?;
    let centred = cx.binary(images, Binary::Sub, mean)?;
    let scaled = cx.binary(centred, Binary::Mul, factor)?;
    let mut adjusted = cx.binary(scaled, Binary::Add, mean)?;
    if let [_, _, least, greatest] = inputs[..] {
        adjusted = clamp(cx, adjusted, least, greatest)?;
    }
    cx.cast(adjusted, cx.output_dtype()?)
}

fn draw_boxes(cx: &Context) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    inputs[0] = cx.cast(inputs[0], DType::F32)?;
    cx.cast(cx.fill_on_host_with(DrawBoxes, &inputs, DType::F32)?, cx.output_dtype()?)
}
