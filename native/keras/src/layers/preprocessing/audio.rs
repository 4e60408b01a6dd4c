//! The layers that turn sound into spectrograms.

use std::f64::consts::LN_10;

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::math::{log, log1p, maximum, minimum, pow, range, relu, sqrt, square};
use tenon_tensorflow::expr::{Builder, Expr};

use super::images::read_layout;
use crate::config::Size;
use crate::formulas::{
    EPSILON, concat, crop, fixed_size, int_list, move_axis, pad, permute, product, rank_of, reduce,
    reshape_to, size_of,
};
use crate::layer::{ANY, Forward, Rules, Setup};
use crate::spectra::{Stft, WINDOWS};

pub const RULES: Rules =
    &[("MelSpectrogram", mel_spectrogram), ("STFTSpectrogram", stft_spectrogram)];

/// The frequency in hertz at which the mel scale turns from linear to logarithmic.
const MEL_BREAK: f64 = 700.0;

/// Triangular filters that are evenly spaced on the mel scale. Frequencies are in hertz.
struct MelBands {
    count: i64,
    lowest: f64,
    highest: f64,
    nyquist: f64,
}

/// What an `STFTSpectrogram` gives for each frequency.
#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    LogMagnitude,
    Magnitude,
    PowerDensity,
    Real,
    Imaginary,
    Angle,
    BothParts,
}

const QUANTITIES: &[(&str, Quantity)] = &[
    ("log", Quantity::LogMagnitude),
    ("magnitude", Quantity::Magnitude),
    ("psd", Quantity::PowerDensity),
    ("real", Quantity::Real),
    ("imag", Quantity::Imaginary),
    ("angle", Quantity::Angle),
    ("stft", Quantity::BothParts),
];

fn mel_spectrogram(setup: &Setup) -> Result<Forward> {
    let fft_length = setup.size("fft_length")?;
    let has_window = !setup.json("window").is_null();
    let stft = Stft {
        window_length: setup.get_or("sequence_length", Size(fft_length))?.0,
        stride: setup.size("sequence_stride")?,
        fft_length,
        window: has_window.then(|| setup.choice("window", WINDOWS)).transpose()?,
        is_centered: true,
    };
    let nyquist = setup.get::<f64>("sampling_rate")? / 2.0;
    let bands = MelBands {
        count: setup.size("num_mel_bins")?,
        lowest: setup.get("min_freq")?,
        highest: setup.get_or("max_freq", nyquist.floor())?,
        nyquist,
    };
    let exponent: f64 = setup.get("mag_exp")?;
    let gives_decibels = setup.flag("power_to_db")?;
    let decibel_range: f64 = setup.get("top_db")?;
    let min_power: f64 = setup.get("min_power")?;
    let reference = setup.get::<f64>("ref_power")?.abs().max(min_power);

    Ok(Forward::new(move |call| {
        let magnitudes = stft.apply(call.input()?.cast(DType::F32))?.unary("ComplexAbs");
        let weights = bands.weights(call.builder(), fft_length / 2 + 1)?;
        let mut power = product(pow(magnitudes, exponent), weights);
        if gives_decibels {
            let decibels =
                log(maximum(power, min_power)) * (10.0 / LN_10) - 10.0 * reference.log10();
            // As in Keras, the floor depends on the whole batch.
            let loudest = reduce("Max", decibels.flatten(), &[0], false);
            power = maximum(decibels, loudest - decibel_range);
        }
        Ok(move_axis(power, -1, -2)?.cast(call.dtype))
    }))
}

impl MelBands {
    /// A matrix with a row for each bin of a spectrum, and a column for each band.
    fn weights<'a>(&self, builder: &'a Builder, bins: i64) -> Result<Expr<'a>> {
        // The scale's constant factor cancels out.
        let [low, high] = [self.lowest, self.highest].map(|hertz| (hertz / MEL_BREAK).ln_1p());
        let counting = |count| range(builder.int(count)).cast(DType::F64) + 1.0;
        let hertz = counting(bins - 1) * (self.nyquist / (bins - 1) as f64);
        // Positions are measured in bands, so that band n peaks at n + 1.
        let position = (log1p(hertz / MEL_BREAK) - low) * ((self.count + 1) as f64 / (high - low));
        let from_peak = position.expand_dims(-1) - counting(self.count);
        let weights = relu(1.0 + minimum(from_peak, -from_peak)).cast(DType::F32);
        // The bin of frequency zero counts for nothing.
        pad(weights, &[[1, 0], [0, 0]])
    }
}

/// The transform is a convolution, whose kernels are weights and already hold the window.
fn stft_spectrogram(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["fft_length", "window", "periodic", "scaling"]);
    let quantity = setup.choice("mode", QUANTITIES)?;
    let length = setup.size("frame_length")?;
    let Size(step) = setup.get_or("frame_step", Size(length / 2))?;
    let padding = setup.choice("padding", &[("valid", "VALID"), ("same", "SAME")])?;
    let keeps_channels = setup.flag("expand_dims")?;
    let is_channels_first = read_layout(setup)?;
    let names: &[&str] = match quantity {
        Quantity::Real => &["real_kernel"],
        Quantity::Imaginary => &["imag_kernel"],
        _ => &["real_kernel", "imag_kernel"],
    };
    let kernels = Vec::from_iter(names.iter().map(|name| setup.weight(name, &[length, 1, ANY])));

    Ok(Forward::new(move |call| {
        let builder = call.builder();
        let x = call.float_input()?;
        ensure!(rank_of(x)? == 3, "it takes a batch of signals with channels");
        let x = if is_channels_first { x } else { permute(x, &[0, 2, 1]) };
        let [one, rest] = [1, -1].map(|size| builder.int(size));
        let signals = reshape_to(x, &[rest, one, size_of(x, 2), one]);
        let attrs = [("strides", int_list(&[1, 1, step, 1])), ("padding", padding.into())];
        let convolve =
            |&kernel| builder.op("Conv2D", &[signals, call.weight(kernel).expand_dims(0)], &attrs);
        let spectra = quantity.of(&Vec::from_iter(kernels.iter().map(convolve)));

        let (channels, bins) = (size_of(x, 1), builder.int(fixed_size(spectra, -1)?));
        let (batch, time) = (size_of(x, 0), size_of(spectra, 2));
        let spectra = reshape_to(spectra, &[batch, channels, time, bins]);
        Ok(match (keeps_channels, is_channels_first) {
            (true, true) => spectra,
            (true, false) => permute(spectra, &[0, 2, 3, 1]),
            (false, true) => {
                reshape_to(permute(spectra, &[0, 1, 3, 2]), &[batch, channels * bins, time])
            }
            (false, false) => {
                reshape_to(permute(spectra, &[0, 2, 1, 3]), &[batch, time, channels * bins])
            }
        })
    }))
}

impl Quantity {
    /// Computes it from the parts that it needs. They have four axes, with the frequencies last.
    fn of<'a>(self, parts: &[Expr<'a>]) -> Expr<'a> {
        let power = || square(parts[0]) + square(parts[1]);
        let magnitude = || sqrt(maximum(power(), EPSILON));
        match self {
            Self::Real | Self::Imaginary | Self::BothParts => concat(parts, -1),
            Self::Angle => parts[1].binary("Atan2", parts[0]),
            Self::Magnitude => magnitude(),
            Self::LogMagnitude => log(magnitude()),
            // All but the first and the last frequency also stand for their negatives.
            Self::PowerDensity => {
                let ends = [[0, 0], [0, 0], [0, 0], [1, 1]];
                let inner = pad(crop(power(), &ends), &ends);
                power() + inner.unwrap_or_else(|error| parts[0].builder.fail(error))
            }
        }
    }
}
