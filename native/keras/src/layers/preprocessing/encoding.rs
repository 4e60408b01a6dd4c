//! The argument `output_mode`: how a layer presents the categories that it has found.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    greater_equal, less, logical_and, minimum, ones_like, range, select,
};

use crate::config::Policy;
use crate::formulas::{known_size, one_hot, rank_of, reduce, reshape_to, size_of, squeeze};
use crate::layer::Setup;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Each category's index.
    Int,
    /// A vector for each category.
    OneHot,
    /// A vector for each sample, which tells the categories that occur in it.
    MultiHot,
    /// A vector for each sample, which tells how often they occur.
    Count,
    /// The counts, each times a weight of its category.
    TfIdf,
}

const MODES: &[(&str, Mode)] = &[
    ("int", Mode::Int),
    ("one_hot", Mode::OneHot),
    ("multi_hot", Mode::MultiHot),
    ("binary", Mode::MultiHot),
    ("count", Mode::Count),
    ("tf_idf", Mode::TfIdf),
    ("tf-idf", Mode::TfIdf),
];

/// A mode, for a layer that has no weights for its categories.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub mode: Mode,
    pub dtype: DType,
}

impl Mode {
    /// Reads `output_mode`. A sparse output is given as a dense one.
    pub fn read(setup: &Setup) -> Result<Self> {
        setup.ignore(&["sparse"]);
        setup.choice("output_mode", MODES)
    }

    /// Encodes indices as float32 vectors of a depth. An index out of range counts for nothing.
    /// `weights` has what each index adds to a count. It is not for [`Mode::Int`].
    pub fn vectors<'a>(
        self,
        indices: Expr<'a>,
        depth: i64,
        weights: Option<Expr<'a>>,
    ) -> Result<Expr<'a>> {
        let builder = indices.builder;
        let indices = indices.cast(DType::I32);
        let rank = rank_of(indices)?;
        if self == Self::OneHot {
            let is_column = rank > 1 && known_size(indices, -1) == Some(1);
            let indices = if is_column { squeeze(indices, -1) } else { indices };
            return Ok(one_hot(indices, builder.int(depth)));
        }

        let weights = weights.map(|weights| weights.cast(DType::F32));
        if rank > 2 {
            let hot = one_hot(indices, builder.int(depth));
            let hot = weights.map_or(hot, |weights| hot * weights.expand_dims(-1));
            return Ok(self.limited(reduce("Sum", hot, &[1], false)));
        }
        // A vector is a single sample.
        let samples = if rank == 2 { size_of(indices, 0) } else { builder.int(1) };
        let sample_of = if rank == 2 { range(samples).expand_dims(-1) } else { builder.int(0) };
        let counts = self.count(indices, sample_of, samples, depth, weights);
        Ok(if rank == 2 { counts } else { squeeze(counts, 0) })
    }

    /// A float32 vector for each of so many samples, given the sample that each index belongs to.
    /// It makes no vector for each index, since a text has many and a vocabulary is large.
    pub fn count<'a>(
        self,
        indices: Expr<'a>,
        sample_of: Expr<'a>,
        samples: Expr<'a>,
        depth: i64,
        weights: Option<Expr<'a>>,
    ) -> Expr<'a> {
        let builder = indices.builder;
        let depth = builder.int(depth);
        let is_in_range = logical_and(greater_equal(indices, 0.0), less(indices, depth));
        // The op drops a negative segment.
        let cells = select(is_in_range, sample_of * depth + indices, -1.0);
        let weights = weights.unwrap_or_else(|| ones_like(indices).cast(DType::F32));
        let counts = builder.op("UnsortedSegmentSum", &[weights, cells, samples * depth], &[]);
        self.limited(reshape_to(counts, &[samples, depth]))
    }

    fn limited(self, counts: Expr) -> Expr {
        if self == Self::MultiHot { minimum(counts, 1.0) } else { counts }
    }
}

impl Encoding {
    /// The output has the type of the layer's policy. Indices are int64 unless that is an integer.
    pub fn read(setup: &Setup) -> Result<Self> {
        let mode = Mode::read(setup)?;
        let stated = setup.get_or("dtype", Policy::default())?.compute;
        let dtype = match mode {
            Mode::TfIdf => return Err(setup.unsupported("output_mode")),
            Mode::Int => stated.filter(|dtype| dtype.is_integer()).unwrap_or(DType::I64),
            _ => stated.unwrap_or(DType::F32),
        };
        Ok(Self { mode, dtype })
    }

    pub fn apply(self, indices: Expr, depth: i64) -> Result<Expr> {
        let is_int = self.mode == Mode::Int;
        let encoded = if is_int { indices } else { self.mode.vectors(indices, depth, None)? };
        Ok(encoded.cast(self.dtype))
    }
}
