//! Recognising files that are not TensorFlow's, so that they are translated, or else an error can
//! say what to do.

use std::io::Cursor;

use tenon_core::{Error, Result, error};

use super::keras;

/// The first bytes of a zip.
pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// A format that Tenon does not read as a graph or a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A `.keras` file, which is a zip.
    Keras,
    /// A Keras model's config, in JSON. Its weights are in another file.
    KerasConfig,
    /// Any other zip.
    Zip,
    /// HDF5, in which Keras used to store models and weights.
    Hdf5,
    /// A TensorFlow Lite model.
    TfLite,
    /// An ONNX model.
    Onnx,
    /// Anything that is compressed with gzip.
    Gzip,
    /// The stub that Git LFS leaves in place of a file that was not fetched.
    GitLfsPointer,
    /// A web page, as a failed download leaves.
    Html,
}

impl Format {
    /// The format of a file that starts with these bytes, if it is one of these.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(ZIP_MAGIC) {
            Some(if keras::is_model_zip(Cursor::new(bytes)) { Self::Keras } else { Self::Zip })
        } else if keras::is_hdf5(bytes) {
            Some(Self::Hdf5)
        } else if keras::is_config(bytes) {
            Some(Self::KerasConfig)
        } else if matches!(bytes, [_, _, _, _, b'T', b'F', b'L', b'3', ..]) {
            // A FlatBuffer's identifier follows the offset of its root.
            Some(Self::TfLite)
        } else if is_onnx(bytes) {
            Some(Self::Onnx)
        } else if bytes.starts_with(b"\x1f\x8b") {
            Some(Self::Gzip)
        } else if bytes.starts_with(b"version https://git-lfs") {
            Some(Self::GitLfsPointer)
        } else if starts_with_tag(bytes, b"<!doctype html") || starts_with_tag(bytes, b"<html") {
            Some(Self::Html)
        } else {
            None
        }
    }

    /// The error that says what such a file is, and what to do about it.
    pub fn refusal(self) -> Error {
        const LOAD_AS_MODEL: &str = "load the model with `SavedModel.load`";
        let (what, advice) = match self {
            Self::Keras => ("a Keras model (.keras)", LOAD_AS_MODEL),
            Self::KerasConfig => ("a Keras model's config (.json)", LOAD_AS_MODEL),
            Self::Zip => ("a zip", "load it from its path or from a stream"),
            Self::Hdf5 => ("a Keras model or its weights, in HDF5 (.h5)", LOAD_AS_MODEL),
            Self::TfLite => ("a TensorFlow Lite model (.tflite)", LOAD_AS_MODEL),
            Self::Onnx => (
                "an ONNX model (.onnx)",
                "load the model that it was converted from, or convert it with onnx2tf",
            ),
            Self::Gzip => ("compressed with gzip (.gz, .tar.gz)", "unpack it first"),
            Self::GitLfsPointer => {
                ("a Git LFS pointer, not the file itself", "fetch the file with `git lfs pull`")
            }
            Self::Html => ("a web page", "download the raw file that the page links to"),
        };
        error!(InvalidArgument, "it is {what}; {advice}")
    }
}

/// Fails if a file that starts with these bytes has one of the [`Format`]s.
pub fn refuse(bytes: &[u8]) -> Result<()> {
    match Format::detect(bytes) {
        Some(format) => Err(format.refusal()),
        None => Ok(()),
    }
}

/// ONNX has no magic number. Like a `SavedModel` it is a protobuf message that starts with the
/// version of its format, in field 1. A `SavedModel`'s version is always 1, so a greater one means
/// ONNX.
fn is_onnx(bytes: &[u8]) -> bool {
    const VERSION_TAG: u8 = 0x08;
    /// The tags of fields 2 to 8 of a `ModelProto`, one of which comes next.
    const NEXT_TAGS: [u8; 7] = [0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42];
    matches!(bytes, [VERSION_TAG, 2..32, next, ..] if NEXT_TAGS.contains(next))
}

/// Whether text starts with this, in any case and after any space.
fn starts_with_tag(text: &[u8], tag: &[u8]) -> bool {
    text.trim_ascii_start().get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag))
}
