//! Sound and picture files, and the features that speech models take of sound.

mod audio;
mod bmp;
mod gif;
mod image;
mod jpeg;
mod png;

use tenon_core::{Fact, Result, Shape, Tensor, Text};

use super::Rule::{Many, One};
use super::Table;

pub const OPS: Table = &[
    ("AudioSpectrogram", One(audio::spectrogram)),
    ("DecodeBmp", One(image::decode_still)),
    ("DecodeGif", One(image::decode_frames)),
    ("DecodeImage", One(image::decode_any)),
    ("DecodeJpeg", One(image::decode_jpeg)),
    ("DecodePng", One(image::decode_still)),
    ("DecodeWav", Many(audio::decode_wav)),
    ("EncodePng", One(png::encode)),
    ("Mfcc", One(audio::mfcc)),
];

/// The shape rule of an op that decodes one file into outputs of these shapes.
fn of_file(shapes: Vec<Shape>) -> impl Fn(&[&Fact]) -> Result<Vec<Shape>> {
    move |inputs| inputs[0].dims_of_rank(0, "the file's contents").map(|_| shapes.clone())
}

fn contents(inputs: &[Tensor]) -> &[u8] {
    &inputs[0].data::<Text>()[0]
}
