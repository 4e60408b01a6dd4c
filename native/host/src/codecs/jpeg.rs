//! JPEG, through a port of the libjpeg-turbo that TensorFlow uses.

use std::borrow::Cow;

use libjpeg_turbo_rs::{ColorSpace, DctMethod, DecodeLimits, Decoder, PixelFormat, ScalingFactor};
use tenon_core::pattern::Part::Size;
use tenon_core::pattern::match_shapes;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, account, ensure};

use super::untrusted::{canvas, check_size, invalid};
use crate::elements::splice;
use crate::inputs::unpack;
use crate::integers::{index_vector, sizes};
use crate::kernel::HostKernel;

/// How a JPEG is decoded. The default is TensorFlow's.
#[derive(Clone, Copy, Default)]
pub struct JpegOptions {
    /// How often the sides are halved, from 0 to 3.
    pub halvings: u32,
    /// Whether subsampled colours are repeated, instead of interpolated.
    pub repeats_chroma: bool,
    /// Whether the slower and more accurate inverse cosine transform is used.
    pub has_accurate_dct: bool,
    /// Whether a file that ends early gives what it has, instead of an error.
    pub takes_truncated: bool,
}

impl JpegOptions {
    /// The file to decode. If it may end early, it gets an end marker, which closes its last scan.
    fn terminate(self, file: &[u8]) -> Cow<'_, [u8]> {
        const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
        if self.takes_truncated { [file, &END_OF_IMAGE].concat().into() } else { file.into() }
    }
}

/// Gives uint8 `[height, width, channels]`.
pub fn decode(file: &[u8], channels: Option<usize>, options: JpegOptions) -> Result<Tensor> {
    let file = options.terminate(file);
    let (decoder, shape) = open(&file, channels, options)?;
    // `canvas` allocates zeros, after it has refused a size that is empty or too large.
    let mut image = canvas(DType::U8, &shape)?;
    decoder.decode_image_into(image.bytes_mut()).map_err(invalid("JPEG"))?;
    Ok(image)
}

/// A decoder with these settings, and the height, the width and the channels that it gives.
fn open(
    file: &[u8],
    channels: Option<usize>,
    options: JpegOptions,
) -> Result<(Decoder<'_>, [usize; 3])> {
    let mut decoder = Decoder::new(file).map_err(invalid("JPEG"))?;
    let scale = ScalingFactor::try_new(1, 1 << options.halvings).map_err(invalid("JPEG"))?;
    let dct = if options.has_accurate_dct { DctMethod::IsLow } else { DctMethod::IsFast };
    decoder.set_scale(scale);
    decoder.set_dct_method(dct);
    decoder.set_fast_upsample(options.repeats_chroma);
    decoder.set_lenient(options.takes_truncated);

    let own_channels = if decoder.jpeg_color_space() == ColorSpace::Grayscale { 1 } else { 3 };
    let channels = channels.unwrap_or(own_channels);
    ensure!(channels != 4, "a JPEG decodes to 1 or 3 channels, not 4");
    let format = if channels == 1 { PixelFormat::Grayscale } else { PixelFormat::Rgb };
    decoder.set_output_format(format);

    let shape = [decoder.output_height(), decoder.output_width(), channels];
    Ok((decoder, shape))
}

/// Decodes a part of a JPEG, to uint8 `[height, width, channels]`.
///
/// At the left and the right edge, subsampled colours are interpolated from the decoded part alone.
/// So as in TensorFlow, pixels there may differ from those of the whole image.
///
/// The decoded part starts at a block. If it is just 3 or 4 pixels wide, the crate repeats those
/// colours where TensorFlow interpolates them.
///
/// Inputs: a scalar string, and the `window` as `[top, left, height, width]`.
pub struct DecodeCroppedJpeg {
    /// 1 for grey or 3 for RGB. `None` keeps the file's own channels.
    pub channels: Option<usize>,
    /// How it is decoded. The window applies to the image after any halvings.
    pub options: JpegOptions,
}

impl HostKernel for DecodeCroppedJpeg {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [file, window] = unpack(inputs);
        file.dims_of_rank(0, "the file's contents")?;
        match_shapes(&[window], &[[Size(4)]], "the window must be a vector of four numbers")?;
        let (height, width) = match window.shape_parameter("the window")?.dims() {
            Some(&[_, _, height, width]) => (height, width),
            _ => (Dim::UNKNOWN, Dim::UNKNOWN),
        };
        Ok(vec![vec![height, width, self.channels.map_or(Dim::UNKNOWN, Dim::from)].into()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [file, window] = unpack(&inputs);
        let window = sizes(window, "the window")?;
        let &[top, left, height, width] = unpack(&window);
        let file = self.options.terminate(&file.data::<Text>()[0]);
        let (mut decoder, whole) = open(&file, self.channels, self.options)?;
        let [whole_height, whole_width, channels] = whole;
        // The decoder's own buffers may be as large as the whole image.
        check_size(&whole)?;
        account::admit(whole.iter().product())?;
        let is_inside = top + height <= whole_height && left + width <= whole_width;
        let fits = is_inside && height > 0 && width > 0;
        ensure!(fits, "the window {window:?} is no part of {whole_height} by {whole_width} pixels");

        // The decoder crops the columns of ordinary files only. For CMYK it picks the wrong ones.
        let header = decoder.header();
        let crops_columns =
            header.precision == 8 && !header.is_lossless && header.components.len() <= 3;
        let end = if crops_columns { left + width } else { whole_width };
        if crops_columns {
            // It moves the left edge out to the start of a block.
            decoder.set_crop(left, width);
        }
        decoder.set_crop_y(top, height);
        let row_length = decoder.output_buffer_size().map_err(invalid("JPEG"))? / height;
        let mut wider = canvas(DType::U8, &[height, row_length / channels, channels])?;
        decoder.decode_image_into(wider.bytes_mut()).map_err(invalid("JPEG"))?;

        let first = row_length - (end - left) * channels;
        let starts = (first..).step_by(row_length).take(height);
        let rows = starts.map(|start| (&wider, start..start + width * channels));
        Ok(vec![splice(DType::U8, &[height, width, channels], rows)?])
    }
}

/// Reads `[height, width, channels]` from the header of a JPEG in a scalar string.
pub struct JpegShape {
    /// The integer type of the output.
    pub dtype: DType,
}

impl HostKernel for JpegShape {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[0].dims_of_rank(0, "the file's contents")?;
        Ok(vec![Shape::of_sizes(&[3])])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let file = &inputs[0].data::<Text>()[0];
        // `Decoder::new` would look for every scan, and so refuse a file that ends early.
        let decoder =
            Decoder::new_header_only(file, DecodeLimits::default()).map_err(invalid("JPEG"))?;
        let header = decoder.header();
        let shape = [header.height.into(), header.width.into(), header.components.len()];
        Ok(vec![index_vector(self.dtype, &shape)?])
    }
}
