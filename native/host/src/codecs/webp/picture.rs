//! One picture of a WebP file: a still image, or a frame before it is drawn.

use std::io::Cursor;

use image_webp::WebPDecoder;
use tenon_core::{DType, Result, Tensor, account};

use super::container::{Chunk, EXTENDED_HEADER, HAS_ALPHA, LOSSLESS, LOSSY, RIFF, WEBP};
use super::{RGB, RGBA};
use crate::codecs::untrusted::{canvas, invalid};

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub height: usize,
    pub width: usize,
}

#[derive(Clone, Copy)]
pub struct Picture<'a> {
    /// The compressed pixels, lossy or lossless.
    pub bitstream: Chunk<'a>,
    /// A lossy picture has its alpha in a chunk of its own.
    alpha: Option<Chunk<'a>>,
    pub size: Size,
    pub has_alpha: bool,
}

impl<'a> Picture<'a> {
    /// Reads the header of a bitstream.
    pub fn new(bitstream: Chunk<'a>, alpha: Option<Chunk<'a>>) -> Result<Self> {
        /// The header of either kind of bitstream fits in this.
        const HEADER_BYTES: usize = 10;

        let body = bitstream.body.get(..HEADER_BYTES).unwrap_or(bitstream.body);
        let decoder = open(&[Chunk { body, ..bitstream }])?;
        let (width, height) = decoder.dimensions();
        let size = Size { height: height as usize, width: width as usize };
        let alpha = alpha.filter(|_| bitstream.tag == LOSSY);
        Ok(Self { bitstream, alpha, size, has_alpha: decoder.has_alpha() || alpha.is_some() })
    }

    /// Gives uint8 `[height, width, channels]`, with 3 or 4 channels.
    pub fn decode(&self, channels: usize) -> Result<Tensor> {
        let Size { height, width } = self.size;
        let mut image = canvas(DType::U8, &[height, width, channels])?;
        let stores_alpha = self.alpha.is_some() || self.bitstream.tag == LOSSLESS;
        if channels == RGBA && !stores_alpha {
            let opaque = self.decode(RGB)?;
            let pixels = image.bytes_mut().as_chunks_mut::<RGBA>().0.iter_mut();
            for (pixel, &[red, green, blue]) in pixels.zip(opaque.bytes().as_chunks().0) {
                *pixel = [red, green, blue, u8::MAX];
            }
            return Ok(image);
        }

        // The decoder's own buffers take about as much as an RGBA image.
        account::admit(height * width * RGBA)?;
        let header = self.extended_header(channels);
        let mut chunks = vec![Chunk { tag: EXTENDED_HEADER, body: &header }];
        chunks.extend(self.alpha);
        chunks.push(self.bitstream);
        open(&chunks)?.read_image(image.bytes_mut()).map_err(invalid("WebP"))?;
        Ok(image)
    }

    /// The header that has the decoder give so many channels.
    fn extended_header(&self, channels: usize) -> Vec<u8> {
        let flags = if channels == RGBA { HAS_ALPHA } else { 0 };
        let mut header = vec![flags, 0, 0, 0];
        for side in [self.size.width, self.size.height] {
            header.extend(&(side - 1).to_le_bytes()[..3]);
        }
        header
    }
}

/// A decoder for the file that these chunks make.
fn open(chunks: &[Chunk]) -> Result<WebPDecoder<Cursor<Vec<u8>>>> {
    let mut body = WEBP.to_vec();
    for chunk in chunks {
        chunk.write(&mut body);
    }
    let mut file = Vec::new();
    Chunk { tag: RIFF, body: &body }.write(&mut file);
    WebPDecoder::new(Cursor::new(file)).map_err(invalid("WebP"))
}
