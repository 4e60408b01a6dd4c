//! Layers that do nothing at inference. Their rates stay on their nodes, for training.

use tenon_core::{Result, ensure};
use tenon_tensorflow::expr::math::{greater_equal, select};

use crate::config::Json;
use crate::layer::{Call, Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("ActivityRegularization", activity_regularization),
    ("AlphaDropout", |setup| noise(setup, "rate", "_alpha_dropout_rate")),
    ("Dropout", dropout),
    ("GaussianDropout", |setup| noise(setup, "rate", "_gaussian_dropout_rate")),
    ("GaussianNoise", |setup| noise(setup, "stddev", "_noise_stddev")),
    ("SpatialDropout1D", spatial_dropout),
    ("SpatialDropout2D", spatial_dropout),
    ("SpatialDropout3D", spatial_dropout),
];

/// The attribute that keeps the rate of a `Dropout`, or of the dropout inside another layer.
pub const DROPOUT_RATE: &str = "_dropout_rate";

fn activity_regularization(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["l1", "l2"]);
    setup.return_input();
    Ok(Forward::keeping_mask(|call| call.input()))
}

/// A model may call it with `training=True`, to sample its own uncertainty.
fn dropout(setup: &Setup) -> Result<Forward> {
    if *setup.json("noise_shape") != Json::Null {
        return noise(setup, "rate", DROPOUT_RATE);
    }
    let Noise(rate) = Noise::read(setup, "rate", DROPOUT_RATE)?;
    setup.return_input();
    Ok(Forward::keeping_mask(move |call| {
        let x = call.input()?;
        if !call.is_training || rate == 0.0 {
            return Ok(x);
        }
        let attrs = [("dtype", x.dtype().into())];
        let uniform =
            call.builder().named(&call.path_of("noise"), "RandomUniform", &[x.shape()], &attrs);
        Ok(select(greater_equal(uniform, rate), x / (1.0 - rate), 0.0))
    }))
}

fn spatial_dropout(setup: &Setup) -> Result<Forward> {
    let is_channels_first = *setup.json("data_format") == "channels_first";
    setup.keep("_channel_axis", if is_channels_first { 1i64 } else { -1 });
    noise(setup, "rate", "_spatial_dropout_rate")
}

/// A layer whose argument `key` says how much noise it adds in training.
pub fn noise(setup: &Setup, key: &str, attribute: &'static str) -> Result<Forward> {
    setup.ignore(&["noise_shape"]);
    let noise = Noise::read(setup, key, attribute)?;
    setup.return_input();
    Ok(Forward::keeping_mask(move |call| {
        noise.check(call)?;
        call.input()
    }))
}

/// How much noise a layer adds in training, such as the rate of its dropout.
#[derive(Clone, Copy)]
pub struct Noise(f64);

impl Noise {
    /// Reads an argument, and keeps it as an attribute of the layer's node.
    pub fn read(setup: &Setup, key: &str, attribute: &'static str) -> Result<Self> {
        setup.ignore(&["rng_type"]);
        let amount = setup.get_or(key, 0.0)?;
        setup.keep(attribute, amount as f32);
        Ok(Self(amount))
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0.0
    }

    /// Refuses a call that asks for the noise at inference.
    pub fn check(self, call: &Call) -> Result<()> {
        ensure!(!call.is_training || self.is_zero(), "a call with training=True is not supported");
        Ok(())
    }
}
