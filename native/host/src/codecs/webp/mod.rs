//! WebP: lossy and lossless, with or without alpha, still or animated.
//!
//! The crate `image-webp` decodes each picture. The container is read here, so that the size which
//! a picture claims is checked before the crate allocates for it. Animations are composed here
//! too, since the crate rounds blended pixels otherwise than the libwebp that TensorFlow uses.

mod animation;
mod container;
mod picture;

use tenon_core::{Result, Tensor, ensure};

use self::container::Contents;

const RGB: usize = 3;
const RGBA: usize = 4;

/// Decodes up to so many frames, as uint8 `[frames, height, width, channels]`.
///
/// As in TensorFlow, channels are never converted: `channels` must be the file's own. An animation
/// always gives RGBA.
pub fn decode(file: &[u8], channels: Option<usize>, most_frames: usize) -> Result<Tensor> {
    let (contents, has_alpha) = container::read(file)?;
    let own_channels = if has_alpha { RGBA } else { RGB };
    if let Some(channels) = channels {
        ensure!(channels == own_channels, "the WebP has {own_channels} channels, not {channels}");
    }

    match contents {
        Contents::Still(picture) => {
            let image = picture.decode(own_channels)?;
            image.reshaped(&[&[1], image.shape()].concat())
        }
        Contents::Animation { size, mut frames } => {
            ensure!(channels != Some(RGB), "an animated WebP decodes to 4 channels only");
            frames.truncate(most_frames);
            animation::compose(size, &frames)
        }
    }
}
