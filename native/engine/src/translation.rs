//! Chooses the reader for a model in a format that is not TensorFlow's own.

use tenon_core::Result;
use tenon_formats::file::foreign::Format;
use tenon_formats::model_files::{self, ForeignFile};
use tenon_formats::saved_model::Export;

use crate::options::LoadOptions;

/// Translates a file to TensorFlow's nodes, or says what to do with it instead.
pub(crate) fn translate(file: ForeignFile, _options: &LoadOptions) -> Result<Export<'static>> {
    match file.format {
        Format::TfLite => tenon_tflite::translate(&file.bytes),
        _ => model_files::refuse(file),
    }
}
