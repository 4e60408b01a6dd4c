//! Ops on batches of images, `[batch, height, width, channels]`, and on boxes in them.

pub mod boxes;
pub mod colour;
mod filter;
pub mod resize;
pub mod warp;
pub mod windows;

use tenon_core::op::Resize;
use tenon_core::{DType, Fact, Op, Result, Shape, Tensor};

/// The shape of images at the height and the width that a parameter gives.
fn resized_shape(images: &Fact, size: &Fact) -> Result<Shape> {
    let resize = Resize { bilinear: false, align_corners: false, half_pixel: false };
    let images = Fact::new(DType::F32, images.shape.clone());
    Ok(Op::Resize(resize).infer(&[&images, size])?.remove(0).shape)
}

fn image_sizes(images: &Tensor) -> [usize; 4] {
    images.shape().try_into().expect("the rule checked the rank")
}
