//! JPEG, through a port of the libjpeg-turbo that TensorFlow uses.

use libjpeg_turbo_rs::{ColorSpace, DctMethod, Decoder, PixelFormat, ScalingFactor};
use tenon_core::{DType, Result, Tensor, ensure, refuse};

use super::image::{canvas, invalid};
use crate::lower::Context;

/// The attributes of `DecodeJpeg`. The default is what the other ops use.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How often the sides are halved.
    halvings: u32,
    repeats_chroma: bool,
    is_accurate: bool,
    takes_truncated: bool,
}

impl Options {
    pub fn of(cx: &Context) -> Result<Self> {
        let ratio = cx.attr::<i64>("ratio")?;
        ensure!(matches!(ratio, 1 | 2 | 4 | 8), "the ratio must be 1, 2, 4 or 8, not {ratio}");
        let is_accurate = match cx.attr("dct_method")? {
            "" | "INTEGER_FAST" => false,
            "INTEGER_ACCURATE" => true,
            other => refuse!("there is no dct_method '{other}'"),
        };
        Ok(Self {
            halvings: ratio.ilog2(),
            repeats_chroma: !cx.attr::<bool>("fancy_upscaling")?,
            is_accurate,
            takes_truncated: cx.attr("try_recover_truncated")?,
        })
    }
}

pub fn decode(file: &[u8], channels: Option<usize>, options: Options) -> Result<Tensor> {
    let mut decoder = Decoder::new(file).map_err(invalid("JPEG"))?;
    decoder.set_scale(ScalingFactor::try_new(1, 1 << options.halvings).map_err(invalid("JPEG"))?);
    decoder.set_fast_upsample(options.repeats_chroma);
    decoder.set_dct_method(if options.is_accurate { DctMethod::IsLow } else { DctMethod::IsFast });
    decoder.set_lenient(options.takes_truncated);
    let is_grey = decoder.jpeg_color_space() == ColorSpace::Grayscale;
    let channels = channels.unwrap_or(if is_grey { 1 } else { 3 });
    ensure!(channels != 4, "a JPEG decodes to 1 or 3 channels, not 4");
    decoder.set_output_format(if channels == 1 {
        PixelFormat::Grayscale
    } else {
        PixelFormat::Rgb
    });

    let mut image =
        canvas(DType::U8, &[decoder.output_height(), decoder.output_width(), channels])?;
    decoder.decode_image_into(image.bytes_mut()).map_err(invalid("JPEG"))?;
    Ok(image)
}
