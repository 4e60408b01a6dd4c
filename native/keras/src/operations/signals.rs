//! Fourier transforms and complex numbers. Keras 3 passes those as a real and an imaginary part.

use tenon_core::{Result, ensure, refuse};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{complex, complex_to_real, zeros_like};

use super::operands::Operands;
use super::table::Formula::{Many, One, Unary};
use super::table::{Table, row};
use crate::config::Size;
use crate::formulas::{size_of, stack};
use crate::spectra::{HANN, Stft, WINDOWS, frames, real_fft};

const STFT: &str = "x sequence_length sequence_stride fft_length window center";

pub const TABLE: Table = &[
    row("Angle tf.angle", "x|input", One(angle)),
    row("Conj Conjugate tf.conj", "x", One(conjugate)),
    row(
        "ExtractSequences tf.signal.frame",
        "x|signal sequence_length|frame_length sequence_stride|frame_step",
        One(extract_sequences),
    ),
    row("FFT", "x axis", Many(|it| transform(it, "FFT"))),
    row("FFT2", "x", Many(|it| transform(it, "FFT2D"))),
    row("IFFT2", "x", Many(|it| transform(it, "IFFT2D"))),
    row("IRFFT", "x fft_length", One(inverse_real)),
    row("Imag tf.imag", "x|input", One(|it| Ok(parts(it.first()?)[1]))),
    row("RFFT", "x fft_length", Many(|it| forward_real(it).map(parts))),
    row("Real tf.real", "x|input", One(|it| Ok(parts(it.first()?)[0]))),
    row("STFT", STFT, Many(short_time)),
    row("ViewAsReal", "x", One(|it| Ok(stack(&parts(it.first()?), -1)))),
    row(
        "tf.dtypes.complex",
        "real imag",
        One(|it| it.pair().map(|(real, imaginary)| complex(real, imaginary))),
    ),
    row("tf.signal.fft", "input", Unary("FFT")),
    row("tf.signal.fft2d", "input", Unary("FFT2D")),
    row("tf.signal.ifft", "input", Unary("IFFT")),
    row("tf.signal.ifft2d", "input", Unary("IFFT2D")),
    row(
        "tf.signal.stft",
        "signals frame_length frame_step fft_length pad_end",
        One(tensorflow_stft),
    ),
];

/// The real and the imaginary part.
fn parts(x: Expr) -> Vec<Expr> {
    match x.dtype() {
        dtype if dtype.is_complex() => vec![complex_to_real("Real", x), complex_to_real("Imag", x)],
        _ => vec![x, zeros_like(x)],
    }
}

fn from_parts<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let [real, imaginary] = operands.list("x")?[..] else {
        refuse!("it takes a real and an imaginary part");
    };
    Ok(complex(real, imaginary))
}

fn angle<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let parts = parts(operands.float()?);
    Ok(parts[1].binary("Atan2", parts[0]))
}

fn conjugate<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    Ok(if x.dtype().is_complex() { x.unary("Conj") } else { x })
}

fn transform<'a>(operands: &Operands<'a>, op: &str) -> Result<Vec<Expr<'a>>> {
    if operands.int_or("axis", -1)? != -1 {
        return Err(operands.unsupported("axis"));
    }
    Ok(parts(from_parts(operands)?.unary(op)))
}

fn forward_real<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let own_length = size_of(x, -1);
    real_fft(x, operands.like("fft_length", own_length)?.unwrap_or(own_length))
}

fn inverse_real<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let spectrum = from_parts(operands)?;
    let even_length = (size_of(spectrum, -1) - 1.0) * 2.0;
    let length = operands.like("fft_length", even_length)?.unwrap_or(even_length);
    let real_dtype = spectrum.dtype().real_part();
    Ok(spectrum.builder.op("IRFFT", &[spectrum, length.flatten()], &[("Treal", real_dtype.into())]))
}

fn extract_sequences<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let Size(length) = operands.required("sequence_length")?;
    let Size(stride) = operands.required("sequence_stride")?;
    Ok(frames(operands.first()?, length, stride))
}

fn short_time<'a>(operands: &Operands<'a>) -> Result<Vec<Expr<'a>>> {
    let stft = Stft {
        window_length: operands.required::<Size>("sequence_length")?.0,
        stride: operands.required::<Size>("sequence_stride")?.0,
        fft_length: operands.required::<Size>("fft_length")?.0,
        window: operands.has("window").then(|| operands.choice("window", WINDOWS)).transpose()?,
        is_centered: operands.or("center", true)?,
    };
    stft.apply(operands.float()?).map(parts)
}

/// Unlike Keras, TensorFlow pads each frame at its end.
fn tensorflow_stft<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    ensure!(!operands.flag("pad_end")?, "pad_end=true is not supported");
    let Size(length) = operands.required("frame_length")?;
    let Size(stride) = operands.required("frame_step")?;
    let fft_length = operands.int_or("fft_length", (length as u64).next_power_of_two() as i64)?;
    let x = operands.float()?;
    let windowed = frames(x, length, stride) * HANN.weights(x, length);
    real_fft(windowed, x.builder.int(fft_length))
}
