//! GIF. As in TensorFlow, each frame is drawn over the one before, and the first over black.

use gif::{ColorOutput, DecodeOptions, Frame};
use tenon_core::{DType, Result, Tensor};

use super::image::{canvas, invalid};

/// At most so many frames, as `[frames, height, width, 3]`.
pub fn decode(file: &[u8], most_frames: usize) -> Result<Tensor> {
    let open = || {
        let mut options = DecodeOptions::new();
        options.set_color_output(ColorOutput::RGBA);
        options.read_info(file).map_err(invalid("GIF"))
    };
    // The frames decide the size, whatever the file says of the screen.
    let (mut survey, mut count, mut height, mut width) = (open()?, 0, 0, 0);
    while let Some(frame) = survey.next_frame_info().map_err(invalid("GIF"))? {
        (count, height, width) = (count + 1, frame.height.max(height), frame.width.max(width));
    }
    let (count, height, width) = (most_frames.min(count), height.into(), width.into());
    let mut frames = canvas(DType::U8, &[count, height, width, 3])?;
    let mut layer = canvas(DType::U8, &[height, width, 4])?;

    let (mut decoder, length) = (open()?, height * width * 3);
    for start in (0..frames.len()).step_by(length) {
        let Some(frame) = decoder.next_frame_info().map_err(invalid("GIF"))?.cloned() else {
            break;
        };
        let layer = &mut layer.bytes_mut()[..decoder.buffer_size()];
        decoder.read_into_buffer(layer).map_err(invalid("GIF"))?;
        frames.bytes_mut().copy_within(start.saturating_sub(length)..start, start);
        draw(&mut frames.bytes_mut()[start..][..length], width, &frame, layer);
    }
    Ok(frames)
}

/// Draws the opaque pixels of a frame, as far as they fall on the picture.
fn draw(picture: &mut [u8], width: usize, frame: &Frame, layer: &[u8]) {
    let rows = picture.as_chunks_mut::<3>().0.chunks_mut(width).skip(frame.top.into());
    for (row, pixels) in rows.zip(layer.as_chunks().0.chunks(frame.width.max(1).into())) {
        for (slot, &[red, green, blue, alpha]) in row.iter_mut().skip(frame.left.into()).zip(pixels)
        {
            if alpha != 0 {
                *slot = [red, green, blue];
            }
        }
    }
}
