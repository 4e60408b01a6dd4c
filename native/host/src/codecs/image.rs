//! Decoding an image of any format. The first bytes of a file tell its format.

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse};

use super::jpeg::JpegOptions;
use super::{bmp, gif, jpeg, png, webp};
use crate::kernel::HostKernel;

/// What becomes of an animation's frames.
#[derive(Clone, Copy, PartialEq)]
pub enum Frames {
    /// A file with more than one is refused.
    Single,
    /// Only the first is decoded.
    First,
    /// The output has an axis of frames for a GIF or a WebP, and none for other formats.
    AxisByFormat,
    /// The output has an axis of frames for every format.
    Axis,
}

/// The type of the samples, and how those of a JPEG, a GIF or a BMP are widened to it.
#[derive(Clone, Copy)]
pub enum SampleDepth {
    /// uint8.
    Eight,
    /// uint16, where a byte is the high byte of its sample: 255 becomes 65280.
    SixteenShifted,
    /// uint16, where a byte is scaled to the full range: 255 becomes 65535.
    SixteenScaled,
}

impl SampleDepth {
    /// The type of the samples.
    pub fn dtype(self) -> DType {
        match self {
            Self::Eight => DType::U8,
            Self::SixteenShifted | Self::SixteenScaled => DType::U16,
        }
    }

    /// The image at this depth. Only the PNG decoder gives 16 bits by itself.
    fn widen(self, image: Tensor) -> Result<Tensor> {
        let factor = match self {
            Self::SixteenShifted if image.dtype() == DType::U8 => 0x100,
            Self::SixteenScaled if image.dtype() == DType::U8 => 0x101,
            _ => return Ok(image),
        };
        let mut wide = Tensor::zeros(DType::U16, image.shape())?;
        for (sample, &byte) in wide.data_mut::<u16>().iter_mut().zip(image.bytes()) {
            *sample = u16::from(byte) * factor;
        }
        Ok(wide)
    }
}

/// Decodes a JPEG, PNG, GIF, WebP or BMP file in a scalar string to `[height, width, channels]`.
pub struct DecodeImage {
    /// 1 for grey, 3 for RGB or 4 for RGBA. `None` keeps the file's own channels.
    pub channels: Option<usize>,
    /// Whether an axis of frames comes first.
    pub frames: Frames,
    /// The type of the output.
    pub depth: SampleDepth,
    /// What applies only if the file is a JPEG.
    pub jpeg: JpegOptions,
}

impl HostKernel for DecodeImage {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[0].dims_of_rank(0, "the file's contents")?;
        let channels = self.channels.map_or(Dim::UNKNOWN, Dim::from);
        let animation = [Dim::UNKNOWN, Dim::UNKNOWN, Dim::UNKNOWN, channels];
        Ok(vec![match self.frames {
            Frames::Single | Frames::First => animation[1..].into(),
            Frames::AxisByFormat => Shape::UNKNOWN,
            Frames::Axis => animation[..].into(),
        }])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let file = &inputs[0].data::<Text>()[0][..];
        let mut image = match file {
            [0xFF, 0xD8, 0xFF, ..] => jpeg::decode(file, self.channels, self.jpeg)?,
            [0x89, b'P', b'N', b'G', ..] => png::decode(file, self.channels, self.depth.dtype())?,
            [b'G', b'I', b'F', b'8', ..] => self.decode_gif(file)?,
            [b'B', b'M', ..] => bmp::decode(file, self.channels)?,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
                self.decode_webp(file)?
            }
            _ => refuse!("the {} bytes are not a JPEG, PNG, GIF, WebP or BMP file", file.len()),
        };

        let is_still = image.shape().len() == 3;
        if is_still && self.frames == Frames::Axis {
            image = image.reshaped(&[&[1], image.shape()].concat())?;
        }
        Ok(vec![self.depth.widen(image)?])
    }
}

impl DecodeImage {
    fn decode_gif(&self, file: &[u8]) -> Result<Tensor> {
        let takes_rgb = self.channels.is_none_or(|channels| channels == 3);
        ensure!(takes_rgb, "a GIF decodes to 3 channels only");
        self.keep_or_drop_frames(gif::decode(file, self.most_frames())?, "GIF")
    }

    fn decode_webp(&self, file: &[u8]) -> Result<Tensor> {
        ensure!(self.depth.dtype() == DType::U8, "a WebP decodes to uint8 only");
        self.keep_or_drop_frames(webp::decode(file, self.channels, self.most_frames())?, "WebP")
    }

    fn most_frames(&self) -> usize {
        if self.frames == Frames::First { 1 } else { usize::MAX }
    }

    /// An animation with its axis of frames, if the output has one.
    fn keep_or_drop_frames(&self, animation: Tensor, format: &str) -> Result<Tensor> {
        if matches!(self.frames, Frames::AxisByFormat | Frames::Axis) {
            return Ok(animation);
        }
        let count = animation.shape()[0];
        ensure!(count == 1, "the {format} has {count} frames: use DecodeImage");
        animation.reshaped(&animation.shape()[1..])
    }
}
