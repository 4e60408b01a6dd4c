//! The short-time Fourier transform, for layers and operations alike. Time is the last axis.

use std::f64::consts::TAU;

use tenon_core::{DType, Result, Tensor, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{complex_dtype, cos, floor_div, maximum, range};

use crate::formulas::{concat, pad, rank_of, size_of, stack, take};

/// The window `offset - (1 - offset) cos(2πt)`, for t from 0 to 1.
#[derive(Clone, Copy)]
pub struct Window {
    offset: f64,
}

pub const HANN: Window = Window { offset: 0.5 };
pub const WINDOWS: &[(&str, Window)] = &[("hann", HANN), ("hamming", Window { offset: 0.54 })];

/// The transform as Keras defines it.
pub struct Stft {
    pub window_length: i64,
    pub stride: i64,
    pub fft_length: i64,
    pub window: Option<Window>,
    /// Whether each frame is centred on its time, for which the signal is mirrored at its ends.
    pub is_centered: bool,
}

impl Window {
    /// Its weights, in the type of a signal. TensorFlow makes only one of even length periodic.
    pub fn weights(self, signal: Expr, length: i64) -> Expr {
        if length == 1 {
            return signal.scalar(1.0).flatten();
        }
        let period = length - length % 2;
        let angles = range(signal.builder.int(length)).cast_like(signal) * (TAU / period as f64);
        self.offset - (1.0 - self.offset) * cos(angles)
    }
}

impl Stft {
    /// The complex spectrum of each frame.
    pub fn apply<'a>(&self, mut signal: Expr<'a>) -> Result<Expr<'a>> {
        let builder = signal.builder;
        let spare = self.fft_length - self.window_length;
        ensure!(spare >= 0, "its sequence_length must not exceed its fft_length");
        if self.is_centered {
            let rank = rank_of(signal)?;
            ensure!(rank > 0, "its input must have an axis of time");
            let mut amounts = vec![0; 2 * rank - 2];
            amounts.extend([self.fft_length / 2; 2]);
            let amounts = builder.constant(Tensor::from_ints(DType::I32, &[rank, 2], &amounts)?);
            signal = builder.op("MirrorPad", &[signal, amounts], &[("mode", "REFLECT".into())]);
        }

        let mut frames = frames(signal, self.fft_length, self.stride);
        if let Some(window) = self.window {
            let weights = window.weights(signal, self.window_length);
            frames = frames * pad(weights, &[[spare / 2, spare - spare / 2]])?;
        }
        real_fft(frames, builder.int(self.fft_length))
    }
}

/// All whole frames of a length that start a stride apart, along a new last axis.
pub fn frames(signal: Expr, length: i64, stride: i64) -> Expr {
    let last_start = size_of(signal, -1) - length as f64;
    let count = maximum(floor_div(last_start, stride as f64) + 1.0, 0.0);
    let starts = range(count) * stride as f64;
    take(signal, starts.expand_dims(-1) + range(signal.builder.int(length)), -1)
}

/// The spectrum of a real signal, which is first cut or padded with zeros to a length.
pub fn real_fft<'a>(signal: Expr<'a>, length: Expr<'a>) -> Result<Expr<'a>> {
    let builder = signal.builder;
    let length = length.flatten();
    let lacking = maximum(length - size_of(signal, -1), 0.0);
    let after = concat(&[builder.ints(&vec![0; rank_of(signal)?.saturating_sub(1)]), lacking], 0);
    let padded = signal.binary("Pad", stack(&[after * 0.0, after], 1));
    let dtype = complex_dtype(signal);
    Ok(builder.op("RFFT", &[padded.cast(dtype.real_part()), length], &[("Tcomplex", dtype.into())]))
}
