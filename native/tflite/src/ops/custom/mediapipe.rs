//! MediaPipe's operators. Their options are the bytes of one of LiteRT's C structs, which starts
//! with int32s: the padding, the strides, and for pooling the window's size, each width first.

use tenon_core::{DType, Result, ensure, error, refuse};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{equal, range, select, transpose};

use crate::graph::Context;
use crate::ops::conv::transposed_filter;
use crate::ops::index::slice;

/// The first N of the options.
fn options<const N: usize>(cx: &Context) -> Result<[i64; N]> {
    let (words, _) = cx.operator.custom_options.as_chunks();
    let Some(&words) = words.first_chunk() else { refuse!("its options are too short") };
    Ok(words.map(|word| i32::from_le_bytes(word).into()))
}

/// The name of a value of `TfLitePadding`.
fn padding_name(padding: i64) -> Result<&'static str> {
    match padding {
        1 => Ok("SAME"),
        2 => Ok("VALID"),
        _ => refuse!("its padding {padding} is unknown"),
    }
}

/// The height and the width that the file states for the first output.
fn output_size(cx: &Context) -> Result<[i64; 2]> {
    match cx.output(0)?.sizes[..] {
        [_, height, width, _] => Ok([height as i64, width as i64]),
        _ => refuse!("its output must have 4 axes"),
    }
}

pub fn transposed_conv<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let [padding, stride_x, stride_y] = options(cx)?;
    let inputs = [cx.builder.ints(&output_size(cx)?), transposed_filter(cx.real(1)?), cx.real(0)?];
    let strides = Attr::from_iter([1, stride_y, stride_x, 1]);
    let attrs = [("padding", padding_name(padding)?.into()), ("strides", strides)];
    Ok(cx.builder.op("Conv2DBackpropInput", &inputs, &attrs) + cx.real(2)?)
}

/// The windows' height and width. They must tile the image, as they must for LiteRT.
fn window(cx: &Context) -> Result<[i64; 2]> {
    let [_, stride_x, stride_y, width, height] = options(cx)?;
    ensure!(width > 0 && height > 0, "its window is empty");
    if [stride_y, stride_x] != [height, width] {
        return Err(error!(Unimplemented, "its strides must be its window's size"));
    }
    Ok([height, width])
}

/// Exchanges the second and the third of these four axes: the rows of windows, the rows within one,
/// the columns of windows, and the columns within one.
fn swap_inner_axes(x: Expr) -> Expr {
    transpose(x, x.builder.ints(&[0, 1, 3, 2, 4, 5]))
}

/// The outputs are each window's maximum, and its position in the window, counted row by row.
pub fn pool_with_positions<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let builder = cx.builder;
    let [window_height, window_width] = window(cx)?;
    let [_, height, width, channels] = cx.sizes(0)?;
    let [padding] = options(cx)?;
    let is_padded = padding_name(padding)? == "SAME";
    let count = |size: i64, window: i64| (size + if is_padded { window - 1 } else { 0 }) / window;
    let rows = count(height, window_height);
    let columns = count(width, window_width);

    let tiled_size = [rows * window_height, columns * window_width];
    let x = fit(cx.real(0)?, [height, width], tiled_size, is_padded, f64::NEG_INFINITY);
    let split =
        x.reshape(builder.ints(&[-1, rows, window_height, columns, window_width, channels]));
    let windows_shape = [-1, rows, columns, window_height * window_width, channels];
    let windows = swap_inner_axes(split).reshape(builder.ints(&windows_shape));
    Ok(["Max", "ArgMax"].map(|op| windows.binary(op, builder.int(3))).into())
}

/// Puts each value back at its position in its window, among zeros.
pub fn unpool<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let [window_height, window_width] = window(cx)?;
    let [_, rows, columns, channels] = cx.sizes(0)?;
    if !cx.input(1)?.dtype()?.is_float() {
        // TensorFlow Addons has an operator of the same name, which counts through the whole image.
        return Err(error!(Unimplemented, "its positions must be floats, as MediaPipe's are"));
    }

    let values = cx.real(0)?;
    let positions = cx.stored(1)?.cast(DType::I32);
    let area = builder.int(window_height * window_width);
    let is_chosen = equal(positions.expand_dims(3), range(area).expand_dims(1));
    let windows = select(is_chosen, values.expand_dims(3), 0.0);
    let split =
        windows.reshape(builder.ints(&[-1, rows, columns, window_height, window_width, channels]));
    let [height, width] = [rows * window_height, columns * window_width];
    let image = swap_inner_axes(split).reshape(builder.ints(&[-1, height, width, channels]));
    Ok(fit(image, [height, width], output_size(cx)?, false, 0.0))
}

/// Pads or crops images to another height and width: on both sides if `is_centred`, and else at the
/// bottom and the right.
fn fit(images: Expr, from: [i64; 2], to: [i64; 2], is_centred: bool, filler: f64) -> Expr {
    if from == to {
        return images;
    }
    let builder = images.builder;
    let mut paddings = vec![0, 0];
    for (from, to) in from.into_iter().zip(to) {
        let missing = (to - from).max(0);
        let before = if is_centred { missing / 2 } else { 0 };
        paddings.extend([before, missing - before]);
    }
    paddings.extend([0, 0]);
    let paddings = builder.ints(&paddings).reshape(builder.ints(&[4, 2]));
    let padded = builder.op("PadV2", &[images, paddings, images.scalar(filler)], &[]);
    slice(padded, &[0; 4], &[-1, to[0], to[1], -1])
}
