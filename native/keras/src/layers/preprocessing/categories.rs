//! The layers that put values into categories without a vocabulary, and that encode categories.

use tenon_core::{DType, Result, Tensor, ensure, error};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{equal, zero_where};

use super::encoding::{Encoding, Mode};
use super::vocabulary::Token;
use crate::config::{OneOrMore, Size};
use crate::formulas::{bucketize, int_list, reshape};
use crate::layer::{Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("CategoryEncoding", category_encoding),
    ("Discretization", discretization),
    ("HashedCrossing", hashed_crossing),
    ("Hashing", hashing),
];

/// The key with which `tf.sparse.cross_hashed` combines hashes.
const CROSSING_KEY: i64 = 0xDE_CAFC_AFFE;

/// The key of SipHash. Without one, a layer hashes with FarmHash.
#[derive(Clone, Copy)]
pub struct Salt(Option<[i64; 2]>);

impl Salt {
    pub const NONE: Self = Self(None);

    pub fn read(setup: &Setup) -> Result<Self> {
        match setup.optional("salt")?.map(|OneOrMore(numbers)| numbers).as_deref() {
            None => Ok(Self::NONE),
            Some(&[both]) => Ok(Self(Some([both, both]))),
            Some(&[first, second]) => Ok(Self(Some([first, second]))),
            Some(_) => Err(setup.unsupported("salt")),
        }
    }

    /// The int64 bucket of each string, or of each number's decimal digits.
    pub fn hash(self, x: Expr, buckets: i64) -> Expr {
        let text =
            if x.dtype() == DType::String { x } else { x.cast(DType::I64).unary("AsString") };
        let buckets = ("num_buckets", buckets.into());
        match self.0 {
            None => x.builder.op("StringToHashBucketFast", &[text], &[buckets]),
            Some(key) => x.builder.op(
                "StringToHashBucketStrong",
                &[text],
                &[buckets, ("key", int_list(&key))],
            ),
        }
    }
}

fn category_encoding(setup: &Setup) -> Result<Forward> {
    // TensorFlow 2.4 and earlier have the second name.
    let depth = setup.size(if setup.has("num_tokens") { "num_tokens" } else { "max_tokens" })?;
    let Encoding { mode, dtype } = Encoding::read(setup)?;
    ensure!(mode != Mode::Int, "its output_mode must be one_hot, multi_hot or count");
    let forward = Forward::new(move |call| {
        let weights = call.tensor(1, "count_weights")?;
        ensure!(weights.is_none() || mode == Mode::Count, "only counts can have count_weights");
        Ok(mode.vectors(call.input()?, depth, weights)?.cast(dtype))
    });
    Ok(forward.without_autocast())
}

fn hashing(setup: &Setup) -> Result<Forward> {
    let bins = setup.size("num_bins")?;
    let salt = Salt::read(setup)?;
    let mask = setup.optional::<Token>("mask_value")?.filter(|_| bins > 1);
    let encoding = Encoding::read(setup)?;
    let forward = Forward::new(move |call| {
        let x = call.input()?;
        let indices = match &mask {
            // The first bin is then for the mask alone.
            Some(mask) => {
                let is_masked = equal(x, mask.constant(call.builder()).cast_like(x));
                zero_where(is_masked, salt.hash(x, bins - 1) + 1.0)
            }
            None => salt.hash(x, bins),
        };
        encoding.apply(indices, bins)
    });
    Ok(forward.without_autocast())
}

/// Each input has one value for each sample, so the cross has one too.
fn hashed_crossing(setup: &Setup) -> Result<Forward> {
    let bins = setup.size("num_bins")?;
    let encoding = Encoding::read(setup)?;
    let forward = Forward::new(move |call| {
        let inputs = call.inputs()?;
        ensure!(inputs.len() >= 2, "it takes at least two inputs");
        let column_type =
            |x: Expr<'_>| if x.dtype() == DType::String { x.dtype() } else { DType::I64 };
        let types = Vec::from_iter(inputs.iter().map(|input| column_type(input.tensor)));
        let columns = inputs.iter().zip(&types);
        let columns = columns.map(|(input, &dtype)| reshape(input.tensor.cast(dtype), &[-1, 1]));
        let attrs = [
            ("N", 0i64.into()),
            ("sparse_types", Attr::List(Vec::new())),
            ("dense_types", types.iter().copied().collect()),
            ("hashed_output", true.into()),
            ("num_buckets", bins.into()),
            ("hash_key", CROSSING_KEY.into()),
            ("out_type", DType::I64.into()),
            ("internal_type", DType::I64.into()),
        ];
        let cross = call.builder().op("SparseCross", &Vec::from_iter(columns), &attrs);
        encoding.apply(cross.output(1).reshape(inputs[0].tensor.shape()), bins)
    });
    Ok(forward.without_autocast())
}

fn discretization(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["epsilon"]);
    // TensorFlow 2.4 and earlier have the second name.
    let key = if setup.has("bins") { "bins" } else { "bin_boundaries" };
    let stated: Option<Vec<f64>> = setup.optional(key)?;
    let bins: Option<Size> = setup.optional("num_bins")?;
    let mut encoding = Encoding::read(setup)?;
    if encoding.mode == Mode::Int && setup.version().is_keras3() {
        encoding.dtype = DType::I32;
    }
    setup.take_data();

    let forward = Forward::new(move |call| {
        let boundaries = match (&stated, bins, call.stored().weights.first()) {
            (Some(stated), ..) => Some(stated.clone()),
            (None, Some(Size(bins)), Some((_, summary))) => learned_boundaries(summary, bins),
            _ => None,
        };
        let missing = || error!(InvalidArgument, "it has no bin boundaries: it was never adapted");
        let boundaries = boundaries.ok_or_else(missing)?;
        encoding.apply(bucketize(call.input()?, &boundaries), boundaries.len() as i64 + 1)
    });
    Ok(forward.without_autocast())
}

/// The boundaries between bins of equal weight. `adapt` leaves a summary whose first row has rising
/// values, and whose second has their weights.
fn learned_boundaries(summary: &Tensor, bins: i64) -> Option<Vec<f64>> {
    let &[2, count @ (1..)] = summary.shape() else { return None };
    let summary = summary.floats()?;
    let (values, weights) = summary.split_at(count);
    if count < bins as usize {
        return Some(values[..count - 1].to_vec());
    }

    // Keras computes these in float32, and a boundary that differs in its last bit moves a value.
    let running_sum = |sum: &mut f32, &weight: &f64| {
        *sum += weight as f32;
        Some(*sum)
    };
    let sums = Vec::from_iter(weights.iter().scan(0.0, running_sum));
    let shares = Vec::from_iter(sums.iter().map(|sum| f64::from(sum / sums[count - 1])));
    let value_at = |share: f64| match shares.partition_point(|&it| it <= share) {
        0 => values[0],
        above if above == count => values[count - 1],
        above => {
            let below = above - 1;
            let slope = (values[above] - values[below]) / (shares[above] - shares[below]);
            values[below] + slope * (share - shares[below])
        }
    };
    Some((1..bins).map(|bin| value_at(bin as f64 / bins as f64)).collect())
}
