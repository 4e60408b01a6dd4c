//! Operations on the values of an image's pixels.

use tenon_core::{DType, Result, Tensor, ensure, refuse};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{maximum, rsqrt, sqrt};

use super::images::on_batch;
use super::operands::Operands;
use super::table::Formula::{FloatFunction, One, Unary};
use super::table::{Table, row};
use crate::formulas::{known_size, moments, product, reduce, saturate, size_of};

const COLORS: &str = "images|image data_format";

pub const TABLE: Table = &[
    row("HSVToRGB", COLORS, One(|it| on_batch(it, |_, x| Ok(x.unary("HSVToRGB"))))),
    row("RGBToGrayscale tf.image.rgb_to_grayscale", COLORS, One(|it| on_batch(it, grayscale))),
    row("RGBToHSV", COLORS, One(|it| on_batch(it, |_, x| Ok(x.unary("RGBToHSV"))))),
    row("tf.image.adjust_brightness", "image delta", One(adjust_brightness)),
    row("tf.image.adjust_contrast", "images contrast_factor", One(adjust_contrast)),
    row("tf.image.convert_image_dtype", "image dtype ~saturate", One(convert)),
    row("tf.image.grayscale_to_rgb", "images", One(|it| on_batch(it, triple))),
    row("tf.image.hsv_to_rgb", "images", Unary("HSVToRGB")),
    row("tf.image.per_image_standardization", "image", FloatFunction(standardize)),
    row("tf.image.rgb_to_hsv", "images", Unary("RGBToHSV")),
    row("tf.image.rgb_to_yuv", "images", One(|it| on_batch(it, to_yuv))),
];

/// How much red, green and blue add to the brightness.
const LUMA_WEIGHTS: [f32; 3] = [0.2989, 0.587, 0.114];
/// How much red, green and blue add to each of Y, U and V.
const YUV_WEIGHTS: [[f64; 3]; 3] = [
    [0.299, -0.14714119, 0.61497538],
    [0.587, -0.28886916, -0.51496512],
    [0.114, 0.43601035, -0.10001026],
];

/// Pixels as another type. For TensorFlow, white is the float 1 or the greatest integer.
fn rescaled(pixels: Expr, dtype: DType) -> Result<Expr> {
    let white = |dtype: DType| {
        2f64.powi(8 * dtype.width() as i32 - i32::from(dtype.is_signed_integer())) - 1.0
    };
    Ok(match (pixels.dtype(), dtype) {
        (own, _) if own == dtype || (own.is_float() && dtype.is_float()) => pixels.cast(dtype),
        (own, _) if dtype.is_float() => pixels.cast(dtype) * (1.0 / white(own)),
        (own, _) if own.is_float() => saturate(pixels * (white(dtype) + 0.5), dtype),
        (own, _) => refuse!("converting images of {own} to {dtype} is not supported"),
    })
}

/// Applies a function of floats to pixels of any type.
fn as_floats<'a>(
    pixels: Expr<'a>,
    function: &dyn Fn(Expr<'a>) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    rescaled(function(rescaled(pixels, DType::F32)?)?, pixels.dtype())
}

fn convert<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    rescaled(operands.first()?, operands.required("dtype")?)
}

fn adjust_brightness<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    as_floats(operands.first()?, &|images| Ok(images + operands.typed("delta", DType::F32)?))
}

fn adjust_contrast<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    as_floats(operands.first()?, &|images| {
        let mean = reduce("Mean", images, &[-3, -2], true);
        Ok((images - mean) * operands.typed("contrast_factor", DType::F32)? + mean)
    })
}

fn grayscale<'a>(operands: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    if known_size(images, -1) == Some(1) {
        return Ok(images);
    }
    let weights = images.builder.constant(Tensor::new(&[3], &LUMA_WEIGHTS)?);
    let brightness = |images: Expr<'a>| (images * weights).sum_rows();
    if operands.is_keras() {
        return Ok(brightness(images.cast(DType::F32)).cast_like(images));
    }
    as_floats(images, &|images| Ok(brightness(images)))
}

fn to_yuv<'a>(_: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    ensure!(images.dtype().is_float(), "its images must be of floats");
    let weights = images.builder.constant(Tensor::new(&[3, 3], YUV_WEIGHTS.as_flattened())?);
    Ok(product(images, weights.cast_like(images)))
}

fn triple<'a>(_: &Operands<'a>, images: Expr<'a>) -> Result<Expr<'a>> {
    Ok(images.binary("Tile", images.builder.ints(&[1, 1, 1, 3])))
}

fn standardize(images: Expr) -> Expr {
    let (mean, variance) = moments(images, &[-3, -2, -1]);
    let pixels = size_of(images, -3) * size_of(images, -2) * size_of(images, -1);
    (images - mean) / maximum(sqrt(variance), rsqrt(pixels.cast_like(images)))
}
