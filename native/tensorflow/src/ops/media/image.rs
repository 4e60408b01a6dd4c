//! Decoding pictures. A file's first bytes tell its format, whichever op it is given to.

use std::fmt::Display;

use tenon_core::op::Binary;
use tenon_core::{DType, Dim, Error, Result, Shape, Tensor, Value, ensure, error, refuse};

use super::{bmp, contents, gif, jpeg, of_file, png};
use crate::lower::Context;

/// As in TensorFlow. A small file can claim any size.
const MOST_PIXELS: usize = 1 << 29;

/// What to make of a file with frames.
#[derive(Clone, Copy, PartialEq)]
enum Frames {
    /// Refuse more than one.
    Single,
    First,
    /// An axis of frames for a GIF, and none for other formats.
    IfGif,
    /// An axis of frames for every format.
    Always,
}

pub fn decode_still(cx: &Context) -> Result<Value> {
    decode(cx, Frames::Single, jpeg::Options::default())
}

pub fn decode_frames(cx: &Context) -> Result<Value> {
    decode(cx, Frames::Always, jpeg::Options::default())
}

pub fn decode_any(cx: &Context) -> Result<Value> {
    let frames = if cx.attr("expand_animations")? { Frames::IfGif } else { Frames::First };
    decode(cx, frames, jpeg::Options::default())
}

pub fn decode_jpeg(cx: &Context) -> Result<Value> {
    decode(cx, Frames::Single, jpeg::Options::of(cx)?)
}

fn decode(cx: &Context, frames: Frames, options: jpeg::Options) -> Result<Value> {
    let channels = match cx.attr_or::<i64>("channels", 3)? {
        0 => None,
        channels @ (1 | 3 | 4) => Some(channels as usize),
        other => refuse!("channels must be 0, 1, 3 or 4, not {other}"),
    };
    let dims = [Dim::UNKNOWN, Dim::UNKNOWN, Dim::UNKNOWN, channels.map_or(Dim::UNKNOWN, Dim::from)];
    let shape: Shape = match frames {
        Frames::Single | Frames::First => dims[1..].into(),
        Frames::IfGif => Shape::UNKNOWN,
        Frames::Always => dims[..].into(),
    };
    let wanted = cx.output_dtype()?;
    ensure!(matches!(wanted, DType::U8 | DType::U16 | DType::F32), "pixels cannot be {wanted}");
    let dtype = if wanted == DType::U8 { DType::U8 } else { DType::U16 };

    let run = move |inputs: Vec<Tensor>| {
        let file = contents(&inputs);
        let image = match file {
            [0xFF, 0xD8, 0xFF, ..] => jpeg::decode(file, channels, options)?,
            [0x89, b'P', b'N', b'G', ..] => png::decode(file, channels, dtype)?,
            [b'G', b'I', b'F', b'8', ..] => animation(file, channels, frames)?,
            [b'B', b'M', ..] => bmp::decode(file, channels)?,
            _ => refuse!("the {} bytes are not a JPEG, PNG, GIF or BMP file", file.len()),
        };
        let lacks_frames = frames == Frames::Always && image.shape().len() == 3;
        let image =
            if lacks_frames { image.reshaped(&[&[1], image.shape()].concat())? } else { image };
        // TensorFlow makes a byte of 255 the float 1, but the uint16 65280.
        Ok(vec![deepen(image, dtype, if wanted == DType::F32 { 257 } else { 256 })?])
    };
    let image = cx.host_of(&[cx.input(0)?], vec![dtype], of_file(vec![shape]), run)?[0];
    if wanted != DType::F32 {
        return Ok(image);
    }
    let step = cx.scalar(wanted, 1.0 / f64::from(u16::MAX))?;
    cx.binary(cx.cast(image, wanted)?, Binary::Mul, step)
}

fn animation(file: &[u8], channels: Option<usize>, frames: Frames) -> Result<Tensor> {
    ensure!(channels.is_none_or(|channels| channels == 3), "a GIF decodes to 3 channels only");
    let all = gif::decode(file, if frames == Frames::First { 1 } else { usize::MAX })?;
    match (frames, all.shape()) {
        (Frames::IfGif | Frames::Always, _) => Ok(all),
        (_, [1, image @ ..]) => all.reshaped(image),
        _ => refuse!("the GIF has {} frames: use DecodeGif or DecodeImage", all.shape()[0]),
    }
}

/// An image of bytes as this type, scaled by a factor if that is uint16.
fn deepen(image: Tensor, dtype: DType, factor: u16) -> Result<Tensor> {
    if image.dtype() == dtype {
        return Ok(image);
    }
    let mut deep = Tensor::zeros(dtype, image.shape())?;
    let pairs = deep.data_mut::<u16>().iter_mut().zip(image.bytes());
    pairs.for_each(|(sample, &byte)| *sample = u16::from(byte) * factor);
    Ok(deep)
}

/// A black image of a size that a file states. The last size is that of a pixel.
pub fn canvas(dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    let sides = &sizes[..sizes.len() - 1];
    ensure!(!sizes.contains(&0), "the image has no pixels");
    let pixels = sides.iter().fold(1usize, |pixels, &side| pixels.saturating_mul(side));
    if pixels >= MOST_PIXELS {
        return Err(error!(ResourceExhausted, "an image of {sides:?} pixels is too large"));
    }
    Tensor::zeros(dtype, sizes)
}

/// Words a decoder's complaint.
pub fn invalid<E: Display>(format: &str) -> impl Fn(E) -> Error {
    move |cause| error!(InvalidArgument, "the {format} file cannot be decoded: {cause}")
}
