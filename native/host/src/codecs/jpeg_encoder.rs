//! Encoding JPEG, to the same bytes as TensorFlow.

use libjpeg_turbo_rs::encode::pipeline::{
    CompressParams, compress_progressive, compress_with_params,
};
use libjpeg_turbo_rs::{DctMethod, PixelFormat, Subsampling};
use tenon_core::{Environment, Fact, Result, Shape, Tensor, account, ensure, error, refuse};

use crate::elements::scalar_string;
use crate::inputs::unpack;
use crate::integers::int;
use crate::kernel::HostKernel;

/// libjpeg's limit for a height or a width.
const LONGEST_SIDE: usize = 65500;
const BEST_QUALITY: i64 = 100;

/// Where the JFIF segment, which every encoded file starts with, has its density.
const DENSITY_START: usize = 13;
/// Where that segment ends.
const JFIF_END: usize = 20;

const APP1_MARKER: [u8; 2] = [0xFF, 0xE1];
/// What starts an APP1 segment that holds XMP.
const XMP_NAMESPACE: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";

/// What a JFIF file's density counts pixels for.
#[derive(Clone, Copy)]
pub enum DensityUnit {
    /// Pixels per inch.
    Inch = 1,
    /// Pixels per centimetre.
    Centimetre = 2,
}

/// Makes a JPEG file.
///
/// Inputs: a uint8 `image` as `[height, width, 1 or 3]`, and a scalar `quality` from 0 to 100.
/// Output: a scalar string.
pub struct EncodeJpeg {
    /// The channels that the image must have, if not either number.
    pub channels: Option<usize>,
    /// Whether the file has several scans, from coarse to fine.
    pub is_progressive: bool,
    /// Whether the Huffman codes are fitted to the image. Those of a progressive file always are.
    pub optimizes_codes: bool,
    /// Whether colours are stored at half the height and half the width.
    pub downsamples_chroma: bool,
    /// The unit of the `density`.
    pub density_unit: DensityUnit,
    /// The pixels per unit, across and down.
    pub density: [u16; 2],
    /// XMP metadata to embed, unless it is empty.
    pub xmp: Vec<u8>,
}

impl HostKernel for EncodeJpeg {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [image, quality] = unpack(inputs);
        image.dims_of_rank(3, "the image")?;
        quality.dims_of_rank(0, "the quality")?;
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [image, quality] = unpack(&inputs);
        let quality = int(quality, "the quality")?;
        let is_percentage = (0..=BEST_QUALITY).contains(&quality);
        ensure!(is_percentage, "the quality must be from 0 to 100, not {quality}");

        // libjpeg takes a quality of 0 as 1.
        let mut file = self.compress(image, quality.max(1) as u8)?;
        let [across, down] = self.density.map(u16::to_be_bytes);
        let density = [self.density_unit as u8, across[0], across[1], down[0], down[1]];
        file[DENSITY_START..][..density.len()].copy_from_slice(&density);
        if !self.xmp.is_empty() {
            file = [&file[..JFIF_END], &self.xmp_segment()?, &file[JFIF_END..]].concat();
        }

        Ok(vec![scalar_string(file)?])
    }
}

impl EncodeJpeg {
    fn compress(&self, image: &Tensor, quality: u8) -> Result<Vec<u8>> {
        let &[height, width, channels] = unpack(image.shape());
        let sides_fit = [height, width].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
        ensure!(sides_fit, "a JPEG cannot have {height} by {width} pixels");
        if let Some(expected) = self.channels {
            ensure!(channels == expected, "the format takes {expected} channels, not {channels}");
        }
        let (format, subsampling) = match channels {
            1 => (PixelFormat::Grayscale, Subsampling::S444),
            3 if self.downsamples_chroma => (PixelFormat::Rgb, Subsampling::S420),
            3 => (PixelFormat::Rgb, Subsampling::S444),
            _ => refuse!("a JPEG takes 1 or 3 channels, not {channels}"),
        };

        // The encoder may keep a byte and a 16-bit coefficient for each sample.
        account::admit(image.len() * (size_of::<u8>() + size_of::<i16>()))?;
        let pixels = image.bytes();
        // The crate's `Encoder` would link its arithmetic and lossless coders too.
        let file = if self.is_progressive {
            let dct = DctMethod::IsLow;
            compress_progressive(pixels, width, height, format, quality, subsampling, dct)
        } else {
            let plain = CompressParams::new(pixels, width, height, format, quality, subsampling);
            compress_with_params(&plain.optimize_huffman(self.optimizes_codes))
        };
        file.map_err(|cause| error!(InvalidArgument, "the image cannot be encoded: {cause}"))
    }

    fn xmp_segment(&self) -> Result<Vec<u8>> {
        // A segment's length counts its own two bytes.
        let Ok(length) = u16::try_from(size_of::<u16>() + XMP_NAMESPACE.len() + self.xmp.len())
        else {
            refuse!("{} bytes of XMP metadata do not fit in a JPEG", self.xmp.len());
        };
        Ok([&APP1_MARKER, &length.to_be_bytes(), XMP_NAMESPACE, &self.xmp].concat())
    }
}
