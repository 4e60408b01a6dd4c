//! Ops on image and sound files, and the features that speech models take of sound. Their kernels
//! are in [`tenon_host::codecs`] and [`tenon_host::audio`].
//!
//! As in TensorFlow, each op that decodes whole images takes files of every format.

use tenon_core::op::{Binary, MatMul, Unary};
use tenon_core::pattern::Part::AnyAxis;
use tenon_core::pattern::{Pattern, SCALAR};
use tenon_core::{DType, Result, Shape, Value, ensure, refuse};
use tenon_host::audio::{MelFilters, Spectrogram, cosine_transform};
use tenon_host::codecs::{
    DecodeCroppedJpeg, DecodeImage, DecodeWav, DensityUnit, EncodeJpeg, EncodePng, EncodeWav,
    Frames, JpegOptions, JpegShape, SampleDepth,
};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("AudioSpectrogram", Many(spectrogram)),
    ("DecodeAndCropJpeg", Many(decode_and_crop)),
    ("DecodeBmp", One(|cx| decode_image(cx, Frames::Single, JpegOptions::default()))),
    ("DecodeGif", One(|cx| decode_image(cx, Frames::Axis, JpegOptions::default()))),
    ("DecodeImage", One(decode_any_image)),
    ("DecodeJpeg", One(|cx| decode_image(cx, Frames::Single, jpeg_options(cx)?))),
    ("DecodePng", One(|cx| decode_image(cx, Frames::Single, JpegOptions::default()))),
    ("DecodeWav", Many(decode_wav)),
    ("DecodeWebP", One(|cx| decode_image(cx, Frames::Axis, JpegOptions::default()))),
    ("EncodeJpeg", Many(|cx| encode_jpeg(cx, cx.int(cx.attr("quality")?)))),
    ("EncodeJpegVariableQuality", Many(|cx| encode_jpeg(cx, cx.input(1)?))),
    ("EncodePng", Many(|cx| cx.on_host(EncodePng::new(cx.attr("compression")?)?))),
    ("EncodeWav", Many(|cx| cx.on_host(EncodeWav))),
    ("ExtractJpegShape", Many(|cx| cx.on_host(JpegShape { dtype: cx.output_dtype()? }))),
    ("Mfcc", One(mfcc)),
];

/// Channels, frames and bins.
const SPECTROGRAM: &Pattern = &[AnyAxis, AnyAxis, AnyAxis];
/// A band's energy is raised to this, so that silence has a logarithm.
const LEAST_ENERGY: f64 = 1e-12;

fn decode_any_image(cx: &Context) -> Result<Value> {
    let frames = if cx.attr("expand_animations")? { Frames::AxisByFormat } else { Frames::First };
    decode_image(cx, frames, JpegOptions::default())
}

/// The channels that the node asks for, if not the file's own.
fn channels(cx: &Context) -> Result<Option<usize>> {
    // Only `DecodeGif` lacks the attribute.
    match cx.attr_or::<i64>("channels", 3)? {
        0 => Ok(None),
        channels @ (1 | 3 | 4) => Ok(Some(channels as usize)),
        other => refuse!("channels must be 0, 1, 3 or 4, not {other}"),
    }
}

fn decode_and_crop(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(DecodeCroppedJpeg { channels: channels(cx)?, options: jpeg_options(cx)? })
}

fn decode_image(cx: &Context, frames: Frames, jpeg: JpegOptions) -> Result<Value> {
    let channels = channels(cx)?;
    // TensorFlow turns a byte of 255 into 65280 as a uint16, but into 1.0 as a float. So floats are
    // decoded as uint16 over the full range, and divided by 65535 below.
    let dtype = cx.output_dtype()?;
    let depth = match dtype {
        DType::U8 => SampleDepth::Eight,
        DType::U16 => SampleDepth::SixteenShifted,
        DType::F32 => SampleDepth::SixteenScaled,
        _ => refuse!("pixels cannot be {dtype}"),
    };

    let kernel = DecodeImage { channels, frames, depth, jpeg };
    let image = cx.on_host_with(kernel, &[cx.input(0)?], vec![depth.dtype()])?[0];
    if dtype != DType::F32 {
        return Ok(image);
    }
    let scale = cx.scalar(dtype, 1.0 / f64::from(u16::MAX))?;
    cx.binary(cx.cast(image, dtype)?, Binary::Mul, scale)
}

fn jpeg_options(cx: &Context) -> Result<JpegOptions> {
    let ratio: i64 = cx.attr("ratio")?;
    ensure!(matches!(ratio, 1 | 2 | 4 | 8), "the ratio must be 1, 2, 4 or 8, not {ratio}");
    let has_accurate_dct = match cx.attr("dct_method")? {
        "" | "INTEGER_FAST" => false,
        "INTEGER_ACCURATE" => true,
        other => refuse!("there is no dct_method '{other}'"),
    };
    Ok(JpegOptions {
        halvings: ratio.ilog2(),
        repeats_chroma: !cx.attr::<bool>("fancy_upscaling")?,
        has_accurate_dct,
        takes_truncated: cx.attr("try_recover_truncated")?,
    })
}

/// `EncodeJpegVariableQuality` has no attributes, and implies the defaults of `EncodeJpeg`.
fn encode_jpeg(cx: &Context, quality: Value) -> Result<Vec<Value>> {
    const DEFAULT_DENSITY: i64 = 300;

    let channels = match cx.attr_or("format", "")? {
        "" => None,
        "grayscale" => Some(1),
        "rgb" => Some(3),
        other => refuse!("there is no format '{other}'"),
    };
    let density_unit = match cx.attr_or("density_unit", "in")? {
        "in" => DensityUnit::Inch,
        "cm" => DensityUnit::Centimetre,
        other => refuse!("there is no density_unit '{other}'"),
    };
    // TensorFlow keeps the low 16 bits of a density that a file cannot hold.
    let density = |name| cx.attr_or(name, DEFAULT_DENSITY).map(|density| density as u16);
    let kernel = EncodeJpeg {
        channels,
        is_progressive: cx.attr_or("progressive", false)?,
        optimizes_codes: cx.attr_or("optimize_size", false)?,
        downsamples_chroma: cx.attr_or("chroma_downsampling", true)?,
        density_unit,
        density: [density("x_density")?, density("y_density")?],
        xmp: cx.attr_or::<&[u8]>("xmp_metadata", &[])?.to_vec(),
    };
    cx.on_host_with(kernel, &[cx.input(0)?, quality], vec![DType::String])
}

fn decode_wav(cx: &Context) -> Result<Vec<Value>> {
    let samples = desired_size(cx, "desired_samples")?;
    let channels = desired_size(cx, "desired_channels")?;
    cx.on_host(DecodeWav { samples, channels })
}

/// An attribute in which -1 asks for the file's own size.
fn desired_size(cx: &Context, name: &str) -> Result<Option<usize>> {
    if cx.attr::<i64>(name)? == -1 { Ok(None) } else { cx.attr(name).map(Some) }
}

fn spectrogram(cx: &Context) -> Result<Vec<Value>> {
    let window_length = cx.attr("window_size")?;
    cx.on_host(Spectrogram::new(window_length, cx.attr("stride")?, cx.attr("magnitude_squared")?)?)
}

/// Mel-frequency cepstral coefficients: `log(√power × mel filters) × cosine transform`, where each
/// `×` is a matrix product.
fn mfcc(cx: &Context) -> Result<Value> {
    let lowest_hertz = f64::from(cx.attr::<f32>("lower_frequency_limit")?);
    let highest_hertz = f64::from(cx.attr::<f32>("upper_frequency_limit")?);
    let is_range = 0.0 <= lowest_hertz && lowest_hertz < highest_hertz;
    ensure!(is_range, "the frequency limits must rise from 0 or more");
    let bands = cx.attr("filterbank_channel_count")?;
    let count = cx.attr("dct_coefficient_count")?;
    ensure!((1..=bands).contains(&count), "{bands} channels cannot give {count} coefficients");

    let [power, rate] = cx.inputs()?;
    let complaint = "the spectrogram must have rank 3, and the sample rate be a scalar";
    let power = cx.expect(&[(power, SPECTROGRAM), (rate, SCALAR)], complaint)?;
    let power = cx.ensure(power, Shape::of_rank(3))?;

    let bins = cx.sizes(power, [2])?;
    let kernel = MelFilters { lowest_hertz, highest_hertz, bands };
    let filters = cx.on_host_with(kernel, &[bins, rate], vec![DType::F32])?[0];
    let magnitudes = cx.add(Unary::Sqrt, &[power])?;
    let energy = cx.add(MatMul::default(), &[magnitudes, filters])?;
    let energy = cx.binary(energy, Binary::Maximum, cx.scalar(DType::F32, LEAST_ENERGY)?)?;

    let cosines = cx.constant(cosine_transform(bands, count)?);
    cx.add(MatMul::default(), &[cx.add(Unary::Log, &[energy])?, cosines])
}
