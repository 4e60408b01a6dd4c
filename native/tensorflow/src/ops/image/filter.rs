//! The filters that images are resampled with. Their constants and rounding are TensorFlow's.

use std::f32::consts::PI;

use tenon_core::{Result, refuse};

/// A weight for each distance from a sample, in pixels.
#[derive(Clone, Copy)]
pub enum Filter {
    Box,
    Triangle,
    Gaussian,
    /// With its radius.
    Lanczos(f32),
    /// Keys's cubic, with its slope at distance 1.
    Cubic(f32),
    Mitchell,
}

impl Filter {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "box" => Self::Box,
            "triangle" => Self::Triangle,
            "gaussian" => Self::Gaussian,
            "lanczos1" => Self::Lanczos(1.0),
            "lanczos3" => Self::Lanczos(3.0),
            "lanczos5" => Self::Lanczos(5.0),
            "keyscubic" => Self::Cubic(-0.5),
            "mitchellcubic" => Self::Mitchell,
            _ => refuse!("there is no kernel type {name}"),
        })
    }

    /// The distance from which on the weight is zero.
    pub fn radius(self) -> f32 {
        match self {
            Self::Box | Self::Triangle => 1.0,
            Self::Gaussian => 1.5,
            Self::Lanczos(radius) => radius,
            Self::Cubic(_) | Self::Mitchell => 2.0,
        }
    }

    pub fn weight(self, distance: f32) -> f32 {
        let x = distance.abs();
        let sinc = |x: f32| (PI * x).sin() / (PI * x);
        match self {
            _ if x >= self.radius() => 0.0,
            Self::Box if x == 0.5 => 0.5,
            Self::Box => f32::from(x < 0.5),
            Self::Triangle => 1.0 - x,
            Self::Gaussian => (-2.0 * x * x).exp(),
            Self::Lanczos(_) if x <= 1e-3 => 1.0,
            Self::Lanczos(radius) => sinc(x) * sinc(x / radius),
            Self::Cubic(slope) if x < 1.0 => (x - 1.0) * ((slope + 2.0) * x * x - x - 1.0),
            Self::Cubic(slope) => slope * (x - 1.0) * (x - 2.0).powi(2),
            Self::Mitchell if x < 1.0 => ((21.0 * x - 36.0) * x * x + 16.0) / 18.0,
            Self::Mitchell => (8.0 - 7.0 * x) * (x - 2.0).powi(2) / 18.0,
        }
    }
}
