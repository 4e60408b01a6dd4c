//! Custom operators, which a file names by a string.
//!
//! | File | Its operators |
//! |---|---|
//! | `flex` | TensorFlow's own ops, which converters call "select TF ops" |
//! | `detection` | the end of an SSD detector |
//! | `mediapipe` | those of MediaPipe's segmenters |

mod detection;
mod flex;
mod mediapipe;

use tenon_core::{Result, error};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;

use super::Table;
use crate::file::FlexValue;
use crate::graph::Rule::{Many, One};
use crate::graph::{Context, Rule};

pub const OPERATORS: Table = &[
    ("AudioSpectrogram", One(spectrogram)),
    ("Convolution2DTransposeBias", One(mediapipe::transposed_conv)),
    ("MaxPoolingWithArgmax2D", Many(mediapipe::pool_with_positions)),
    ("MaxUnpooling2D", One(mediapipe::unpool)),
    ("Mfcc", One(mfcc)),
    ("TFLite_Detection_PostProcess", Many(detection::post_process)),
];

pub fn rule_for(name: &str) -> Option<Rule> {
    let listed = OPERATORS.iter().find(|(own, _)| *own == name).map(|&(_, rule)| rule);
    listed.or_else(|| flex::is_supported(name).then_some(Many(flex::call)))
}

/// A number or a boolean among options that are a FlexBuffer's map.
fn option(cx: &Context, key: &str) -> Option<f64> {
    FlexValue::root(cx.operator.custom_options)?.get(key)?.number()
}

fn required_option(cx: &Context, key: &str) -> Result<f64> {
    option(cx, key).ok_or_else(|| error!(InvalidArgument, "its option '{key}' cannot be read"))
}

fn int_attr<'k>(cx: &Context, key: &'k str) -> Result<(&'k str, Attr)> {
    Ok((key, Attr::Int(required_option(cx, key)? as i64)))
}

fn spectrogram<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let is_squared = option(cx, "magnitude_squared").is_some_and(|flag| flag != 0.0);
    let attrs = [
        int_attr(cx, "window_size")?,
        int_attr(cx, "stride")?,
        ("magnitude_squared", is_squared.into()),
    ];
    cx.on_stored("AudioSpectrogram", &attrs)
}

fn mfcc<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let mut attrs =
        vec![int_attr(cx, "filterbank_channel_count")?, int_attr(cx, "dct_coefficient_count")?];
    for key in ["lower_frequency_limit", "upper_frequency_limit"] {
        // LiteRT reads them as integers.
        attrs.push((key, Attr::Float(required_option(cx, key)?.trunc() as f32)));
    }
    Ok(cx.builder.op("Mfcc", &[cx.stored(0)?, cx.scalar(1)?], &attrs))
}
