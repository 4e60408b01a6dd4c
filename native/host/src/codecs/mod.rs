//! Image and sound files, from bytes to tensors and back. The pixels are exactly TensorFlow's.
//!
//! To add an image format, write a file with its `decode` function, and give [`DecodeImage`] the
//! bytes that such a file starts with. Allocate through `canvas`, which bounds what a file may claim.
//!
//! JPEG is decoded by `libjpeg-turbo-rs`, which uses `unsafe`, and not by `zune-jpeg`, which does
//! not. Only the former has the fast inverse transform that TensorFlow uses by default. With the
//! accurate one, pixels differ by 1 level of 255 on average, and by up to 18.

mod bmp;
mod gif;
mod image;
mod jpeg;
mod jpeg_encoder;
mod png;
mod png_encoder;
mod untrusted;
mod wav;
mod wav_encoder;
mod webp;

pub use self::image::{DecodeImage, Frames, SampleDepth};
pub use self::jpeg::{DecodeCroppedJpeg, JpegOptions, JpegShape};
pub use self::jpeg_encoder::{DensityUnit, EncodeJpeg};
pub use self::png_encoder::EncodePng;
pub use self::wav::DecodeWav;
pub use self::wav_encoder::EncodeWav;
