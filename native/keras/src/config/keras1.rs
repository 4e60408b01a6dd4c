//! Rewriting a layer's config from Keras 1 as Keras 2 would have written it.

use super::{Json, Object};

/// Classes by their old and their new names.
const CLASSES: [(&str, &str); 8] = [
    ("AtrousConvolution1D", "Conv1D"),
    ("AtrousConvolution2D", "Conv2D"),
    ("Convolution1D", "Conv1D"),
    ("Convolution2D", "Conv2D"),
    ("Convolution3D", "Conv3D"),
    ("Deconvolution2D", "Conv2DTranspose"),
    ("SeparableConvolution2D", "SeparableConv2D"),
    ("TimeDistributedDense", "Dense"),
];

/// Arguments by their old and their new names.
const ARGUMENTS: [(&str, &str); 16] = [
    ("atrous_rate", "dilation_rate"),
    ("bias", "use_bias"),
    ("border_mode", "padding"),
    ("dropout_U", "recurrent_dropout"),
    ("dropout_W", "dropout"),
    ("filter_length", "kernel_size"),
    ("inner_activation", "recurrent_activation"),
    ("length", "size"),
    ("nb_filter", "filters"),
    ("output_dim", "units"),
    ("p", "rate"),
    ("pool_length", "pool_size"),
    ("sigma", "stddev"),
    ("stride", "strides"),
    ("subsample", "strides"),
    ("subsample_length", "strides"),
];

/// The arguments that together became `kernel_size`.
const KERNEL_SIZES: [&str; 5] = ["nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3"];

/// Renames a layer's class and arguments. Its weights keep their old layout, which rules handle.
pub fn upgrade(class: &mut String, arguments: &mut Object) {
    if let Some((_, new)) = CLASSES.iter().find(|(old, _)| old == class) {
        *class = (*new).to_owned();
    }
    if class == "Embedding" {
        // It alone kept the name `output_dim`, and lost its dropout.
        arguments.retain(|key, _| !["init", "dropout"].contains(&key.as_str()));
        return;
    }

    for (old, new) in ARGUMENTS {
        if let Some(value) = arguments.remove(old) {
            arguments.insert(new.to_owned(), value);
        }
    }
    let kernel_size = Vec::from_iter(KERNEL_SIZES.iter().filter_map(|key| arguments.remove(*key)));
    if !kernel_size.is_empty() {
        arguments.insert("kernel_size".to_owned(), Json::Array(kernel_size));
    }
    if let Some(ordering) = arguments.remove("dim_ordering") {
        let format = if ordering == "th" { "channels_first" } else { "channels_last" };
        arguments.insert("data_format".to_owned(), format.into());
    }

    // These are initialisers, and repetitions of what the input's shape says.
    arguments.retain(|key, _| !key.ends_with("init") && !key.starts_with("input_length"));
    arguments.remove("input_dim");
}
