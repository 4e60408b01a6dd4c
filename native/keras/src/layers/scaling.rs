//! The preprocessing layers that shift and scale their input.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{maximum, sqrt};

use crate::config::{Array, OneOrMore};
use crate::formulas::{EPSILON, axis_of, constant, fixed_size, rank_of, reshape};
use crate::layer::{ANY_SHAPE, Call, Forward, Rules, Setup, Weight};

pub const RULES: Rules = &[("Normalization", normalization), ("Rescaling", rescaling)];

fn rescaling(setup: &Setup) -> Result<Forward> {
    let scale: Array = setup.get("scale")?;
    let offset = setup.get_or("offset", Array { shape: Vec::new(), elements: vec![0.0] })?;
    Ok(Forward::keeping_mask_since_keras3(move |call| {
        let constant = |array| constant(call.builder(), array, call.dtype);
        Ok(call.float_input()? * constant(&scale)? + constant(&offset)?)
    }))
}

/// A mean or a variance, which the config gives or `adapt` has learned.
enum Statistic {
    Given(Array),
    Learned(Weight),
}

fn normalization(setup: &Setup) -> Result<Forward> {
    let axes = setup.get_or("axis", OneOrMore(Vec::new()))?.0;
    let inverts = setup.flag("invert")?;
    let [mean, variance] = match (setup.optional("mean")?, setup.optional("variance")?) {
        (Some(mean), Some(variance)) => [mean, variance].map(Statistic::Given),
        _ => {
            let learned = ["mean", "variance"].map(|name| setup.fixed_weight(name, ANY_SHAPE));
            setup.fixed_weight("count", ANY_SHAPE);
            learned.map(Statistic::Learned)
        }
    };

    Ok(Forward::keeping_mask_since_keras3(move |call| {
        let x = call.float_input()?;
        let mean = mean.along(call, x, &axes)?;
        let deviation = maximum(sqrt(variance.along(call, x, &axes)?), EPSILON);
        Ok(if inverts { mean + x * deviation } else { (x - mean) / deviation })
    }))
}

impl Statistic {
    /// Its values, in a shape that lies along these axes of x.
    fn along<'a>(&self, call: &Call<'a>, x: Expr<'a>, axes: &[i64]) -> Result<Expr<'a>> {
        let values = match self {
            Self::Given(array) => constant(call.builder(), array, DType::F32)?.cast(call.dtype),
            Self::Learned(weight) => call.weight(*weight),
        };
        if values.fact().shape.count().known() == Some(1) {
            return Ok(reshape(values, &[]));
        }

        let mut shape = vec![1; rank_of(x)?];
        let mut kept = axes.iter().map(|&axis| axis_of(x, axis)).collect::<Result<Vec<_>>>()?;
        kept.sort_unstable();
        // The values' own last axes are the last of the kept ones, as in broadcasting.
        for (&axis, from_end) in kept.iter().rev().zip(1..=rank_of(values)? as i64) {
            shape[axis] = fixed_size(values, -from_end)?;
        }
        Ok(reshape(values, &shape))
    }
}
