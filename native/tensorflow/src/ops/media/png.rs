//! PNG. Colours are converted as libpng does it for TensorFlow.

use std::io::Cursor;

use png::{BitDepth, ColorType, Compression, Decoder, Encoder, Transformations};
use tenon_core::{DType, Dim, Fact, Result, Shape, Tensor, Text, Value, ensure, error, refuse};

use super::image::{canvas, invalid};
use crate::lower::Context;

/// The shares of red, green and blue in grey, out of 2¹⁵.
const LUMA: [u32; 3] = [9797, 19234, 3737];

pub fn decode(file: &[u8], channels: Option<usize>, dtype: DType) -> Result<Tensor> {
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(invalid("PNG"))?;
    let (info, (colour, depth)) = (reader.info(), reader.output_color_type());
    let (height, width) = (info.height as usize, info.width as usize);
    // A transparent colour gives a channel of its own only to an image with a palette.
    let own = if info.color_type == ColorType::Indexed { colour } else { info.color_type };
    let channels = channels.unwrap_or(own.samples());
    let is_deep = depth == BitDepth::Sixteen;
    let pixel_bytes = colour.samples() << usize::from(is_deep);
    let mut stored = canvas(DType::U8, &[height, width, pixel_bytes])?;
    reader.next_frame(stored.bytes_mut()).map_err(invalid("PNG"))?;
    if !is_deep && dtype == DType::U8 && channels == colour.samples() {
        return Ok(stored);
    }

    let mut image = canvas(dtype, &[height, width, channels])?;
    let pixels = stored.bytes().chunks(pixel_bytes).map(|pixel| convert(pixel, is_deep, channels));
    let samples = pixels.flat_map(|pixel| pixel.into_iter().take(channels));
    if dtype == DType::U8 {
        image.bytes_mut().iter_mut().zip(samples).for_each(|(slot, x)| *slot = (x >> 8) as u8);
    } else {
        image.data_mut::<u16>().iter_mut().zip(samples).for_each(|(slot, x)| *slot = x);
    }
    Ok(image)
}

/// A stored pixel as so many samples of 16 bits: grey or RGB, and alpha if they are even.
fn convert(pixel: &[u8], is_deep: bool, channels: usize) -> [u16; 4] {
    let (count, opaque) = if is_deep { (pixel.len() / 2, 0xFFFF) } else { (pixel.len(), 0xFF) };
    let sample = |i: usize| match is_deep {
        true => u32::from(u16::from_be_bytes([pixel[2 * i], pixel[2 * i + 1]])),
        false => pixel[i].into(),
    };
    let [red, green, blue] = if count < 3 { [0; 3] } else { [0, 1, 2] }.map(sample);
    let alpha = if count % 2 == 0 { sample(count - 1) } else { opaque };
    let rounding = if is_deep { 1 << 14 } else { 0 };
    let grey = (LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue + rounding) >> 15;
    let samples = if channels < 3 { [grey, alpha, 0, 0] } else { [red, green, blue, alpha] };
    samples.map(|sample| (sample * (0xFFFF / opaque)) as u16)
}

/// A file for each image in the last three axes.
pub fn encode(cx: &Context) -> Result<Value> {
    let compression = match cx.attr::<i64>("compression")? {
        0 => Compression::NoCompression,
        1..=3 => Compression::Fast,
        -1 | 4..=6 => Compression::Balanced,
        7..=9 => Compression::High,
        other => refuse!("the compression must be from -1 to 9, not {other}"),
    };
    let shapes = |inputs: &[&Fact]| {
        let Some(dims) = inputs[0].dims() else { return Ok(vec![Shape::UNKNOWN]) };
        let Some((batch, &[height, width, channels])) = dims.split_last_chunk() else {
            refuse!("an image needs a height, a width and channels");
        };
        let within = |dim: Dim, most| dim.known().is_none_or(|size| (1..=most).contains(&size));
        let fits = [height, width].into_iter().all(|side| within(side, i32::MAX.into()));
        ensure!(fits && within(channels, 4), "an image needs pixels, of 1 to 4 channels");
        Ok(vec![batch.into()])
    };
    let files = cx.host(shapes, move |inputs| {
        let (batch, sizes) = inputs[0].shape().split_at(inputs[0].shape().len() - 3);
        let (dtype, mut files) = (inputs[0].dtype(), Tensor::zeros(DType::String, batch)?);
        ensure!(matches!(dtype, DType::U8 | DType::U16), "pixels cannot be {dtype}");
        let images = inputs[0].bytes().chunks(sizes.iter().product::<usize>() * dtype.width());
        for (file, image) in files.data_mut::<Text>().iter_mut().zip(images) {
            write(file, image, sizes, dtype, compression)
                .map_err(|cause| error!(InvalidArgument, "the image cannot be encoded: {cause}"))?;
        }
        Ok(vec![files])
    })?;
    Ok(files[0])
}

fn write(
    file: &mut Text,
    image: &[u8],
    sizes: &[usize],
    dtype: DType,
    compression: Compression,
) -> Result<(), png::EncodingError> {
    use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let mut encoder = Encoder::new(file, sizes[1] as u32, sizes[0] as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][sizes[2] - 1]);
    encoder.set_compression(compression);
    if dtype == DType::U8 {
        return encoder.write_header()?.write_image_data(image);
    }
    encoder.set_depth(BitDepth::Sixteen);
    let samples = image.as_chunks().0.iter().map(|&sample| u16::from_ne_bytes(sample));
    encoder.write_header()?.write_image_data(&Vec::from_iter(samples.flat_map(u16::to_be_bytes)))
}
