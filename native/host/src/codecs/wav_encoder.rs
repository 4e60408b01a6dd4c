//! Encoding WAV, to the same bytes as TensorFlow.
//!
//! The header is written here, since the crate `hound` has another one for over two channels.

use tenon_core::{Environment, Fact, Result, Shape, Tensor, ensure, refuse};

use super::wav::FULL_SCALE;
use crate::elements::{room, scalar_string};
use crate::inputs::unpack;
use crate::kernel::HostKernel;

const HEADER_BYTES: usize = 44;
/// The tag and the length that start a chunk.
const CHUNK_HEADER_BYTES: u32 = 8;
const FORMAT_BYTES: u32 = 16;
/// The code of the format with plain integer samples.
const PCM: u16 = 1;

/// Makes a file with 16-bit samples.
///
/// Inputs: float32 `audio` as `[samples, channels]`, which is clamped to [-1, 1), and an int32
/// `sample_rate`. Output: a scalar string.
pub struct EncodeWav;

impl HostKernel for EncodeWav {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [audio, rate] = unpack(inputs);
        audio.dims_of_rank(2, "the audio")?;
        rate.dims_of_rank(0, "the sample rate")?;
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [audio, rate] = unpack(&inputs);
        let rate = rate.data::<i32>()[0];
        ensure!(rate > 0, "the sample rate must be positive, not {rate}");
        let rate = rate.cast_unsigned();
        let Ok(channels @ 1..) = u16::try_from(audio.shape()[1]) else {
            refuse!("a WAV file cannot have {} channels", audio.shape()[1]);
        };
        let Ok(file_bytes) = u32::try_from(HEADER_BYTES + audio.len() * size_of::<i16>()) else {
            refuse!("{audio} is too long for a WAV file");
        };
        let frame_bytes = u32::from(channels) * size_of::<i16>() as u32;

        let mut file = room(file_bytes as usize)?;
        file.extend(b"RIFF");
        file.extend((file_bytes - CHUNK_HEADER_BYTES).to_le_bytes());
        file.extend(b"WAVEfmt ");
        file.extend(FORMAT_BYTES.to_le_bytes());
        file.extend(PCM.to_le_bytes());
        file.extend(channels.to_le_bytes());
        file.extend(rate.to_le_bytes());
        file.extend(rate.wrapping_mul(frame_bytes).to_le_bytes());
        file.extend((frame_bytes as u16).to_le_bytes());
        file.extend((i16::BITS as u16).to_le_bytes());
        file.extend(b"data");
        file.extend((file_bytes - HEADER_BYTES as u32).to_le_bytes());
        for sample in audio.data::<f32>() {
            // The cast saturates.
            file.extend(((sample * FULL_SCALE).round() as i16).to_le_bytes());
        }

        Ok(vec![scalar_string(file)?])
    }
}
