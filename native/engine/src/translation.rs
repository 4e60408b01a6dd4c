//! Chooses the reader for a model in a format that is not TensorFlow's own.

use tenon_core::Result;
use tenon_formats::file::foreign::Format;
use tenon_formats::model_files::{self, ForeignFile};
use tenon_formats::saved_model::Export;
use tenon_tensorflow::SavedModel;

use crate::options::LoadOptions;

/// Translates a file to TensorFlow's nodes, or says what to do with it instead.
pub(crate) fn translate(file: ForeignFile, options: &LoadOptions) -> Result<Export<'static>> {
    match file.format {
        Format::Keras | Format::KerasConfig | Format::Hdf5 => {
            let weights = options.weights.as_deref();
            tenon_keras::translate(file, tenon_keras::Options { weights, layers: &options.layers })
        }
        Format::TfLite => tenon_tflite::translate(&file.bytes),
        _ => model_files::refuse(file),
    }
}

/// The kinds of file that a model is loaded from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelFormat {
    /// A `SavedModel`, or a checkpoint with its graph.
    SavedModel,
    /// A `.keras` file, an HDF5 file, or a config in JSON with its weights.
    Keras,
    /// A `.tflite` file.
    TfLite,
}

impl ModelFormat {
    /// The format of a model that has been read.
    pub(crate) fn of(model: &SavedModel) -> Self {
        match model.translated_from {
            None => Self::SavedModel,
            Some(Format::TfLite) => Self::TfLite,
            Some(_) => Self::Keras,
        }
    }

    /// What users know it as.
    pub fn name(self) -> &'static str {
        match self {
            Self::SavedModel => "SavedModel",
            Self::Keras => "Keras",
            Self::TfLite => "TensorFlow Lite",
        }
    }
}
