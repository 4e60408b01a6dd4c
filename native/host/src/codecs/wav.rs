//! WAV files with 16-bit samples, which are all that TensorFlow reads.

use hound::WavReader;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, ensure};

use super::untrusted::invalid;
use crate::kernel::HostKernel;

/// Dividing by 2¹⁵ puts the samples into [-1, 1).
pub const FULL_SCALE: f32 = 32768.0;

/// Decodes a file in a scalar string to float32 `[samples, channels]` and an int32 sample rate.
pub struct DecodeWav {
    /// The length of the output, if not the file's own. Silence makes up for missing samples.
    pub samples: Option<usize>,
    /// The channels of the output, if not the file's own. The last one is repeated as needed.
    pub channels: Option<usize>,
}

impl HostKernel for DecodeWav {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[0].dims_of_rank(0, "the file's contents")?;
        let samples = self.samples.map_or(Dim::UNKNOWN, Dim::from);
        let channels = self.channels.map_or(Dim::UNKNOWN, Dim::from);
        Ok(vec![vec![samples, channels].into(), Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let file = &inputs[0].data::<Text>()[0][..];
        let mut reader = WavReader::new(file).map_err(invalid("WAV"))?;
        let spec = reader.spec();
        let bits = spec.bits_per_sample;
        ensure!(bits == 16, "the WAV file must have 16 bits to a sample, not {bits}");

        // The header's claim is checked before anything is allocated for it.
        let stored_samples = reader.duration() as usize;
        let stored_channels = usize::from(spec.channels);
        let stored_bytes = size_of::<i16>() * stored_samples * stored_channels;
        ensure!(stored_bytes <= file.len(), "the WAV file is too short for its samples");
        let stored: Result<Vec<i16>, _> = reader.samples().collect();
        let stored = stored.map_err(invalid("WAV"))?;

        let samples = self.samples.unwrap_or(stored_samples);
        let channels = self.channels.unwrap_or(stored_channels);
        let mut audio = Tensor::zeros(DType::F32, &[samples, channels])?;
        let rows = audio.data_mut::<f32>().chunks_mut(channels.max(1));
        for (row, stored_row) in rows.zip(stored.chunks(stored_channels)) {
            for (channel, sample) in row.iter_mut().enumerate() {
                *sample = f32::from(stored_row[channel.min(stored_channels - 1)]) / FULL_SCALE;
            }
        }
        Ok(vec![audio, Tensor::scalar(spec.sample_rate.cast_signed())])
    }
}
