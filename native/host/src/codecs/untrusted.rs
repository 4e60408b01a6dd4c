//! What all decoders need for files that may be damaged or hostile.

use std::fmt::Display;

use tenon_core::{DType, Error, Result, Tensor, ensure, error};

/// An image must have fewer pixels than this, since a small file can claim any size. TensorFlow has
/// the same limit.
const MOST_PIXELS: usize = 1 << 29;

/// A black image of a size that a file states. The last size is that of one pixel.
pub fn canvas(dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    check_size(sizes)?;
    Tensor::zeros(dtype, sizes)
}

/// Refuses an image that is empty or too large. The last size is that of one pixel.
pub fn check_size(sizes: &[usize]) -> Result<()> {
    ensure!(!sizes.contains(&0), "the image has no pixels");
    let sides = &sizes[..sizes.len() - 1];
    let pixels = sides.iter().copied().fold(1, usize::saturating_mul);
    if pixels >= MOST_PIXELS {
        return Err(error!(ResourceExhausted, "an image of {sides:?} pixels is too large"));
    }
    Ok(())
}

/// A function that turns a decoder's error into one that names the file's format.
pub fn invalid<E: Display>(format: &str) -> impl Fn(E) -> Error {
    move |cause| error!(InvalidArgument, "the {format} file cannot be decoded: {cause}")
}
