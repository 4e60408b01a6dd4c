//! What a dataset is: its length, and how its elements follow from tensors or from other datasets.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tenon_core::{DType, Result, Tensor, error};

use super::shuffle::Shuffle;

/// The length of a dataset that never ends. Lengths saturate, so one that is too long to count has
/// it too.
pub(super) const ENDLESS: u64 = u64::MAX;

/// The object inside a dataset's variant.
pub(super) struct Dataset {
    pub recipe: Recipe,
    /// The datasets that the recipe reads. They stay in their variants, since those are dropped
    /// without recursion however deep they nest.
    pub inputs: Vec<Tensor>,
    /// The number of elements.
    pub len: u64,
    /// The type of each component of an element.
    pub dtypes: Vec<DType>,
    /// If it is shuffled: how many iterators have started on that shuffle. Datasets that are made
    /// from it share the count, so each new iterator gets another order.
    pub iterations: Option<Arc<AtomicU64>>,
}

/// How the element at a position is found.
pub(super) enum Recipe {
    /// These tensors are the only element.
    Tensors(Vec<Tensor>),
    /// An element is a slice of each tensor along its first axis.
    Slices(Vec<Tensor>),
    /// An element is the scalar `start + position × step`.
    Range { start: i64, step: i64 },
    /// The input's elements from this position on.
    From(u64),
    /// The input, over and over.
    Repeat,
    /// So many of the input's elements, stacked. The last batch may have fewer.
    Batch(u64),
    /// The components of all inputs, side by side.
    Zip,
    /// The first input's elements, and then the second's.
    Concatenate,
    /// The input's elements in another order.
    Shuffle(Shuffle),
    /// The input's elements, in the same order each time even if the input is shuffled anew.
    Cache,
}

impl Dataset {
    /// The dataset inside a variant.
    pub fn of(variant: &Tensor) -> Result<&Self> {
        variant.object().ok_or_else(|| error!(InvalidArgument, "the variant is not a dataset"))
    }

    /// A dataset that reads no other.
    pub fn source(recipe: Recipe, len: u64, dtypes: Vec<DType>) -> Self {
        Self { recipe, inputs: Vec::new(), len, dtypes, iterations: None }
    }

    /// A dataset that reads others. Its elements have the types of the first.
    pub fn derived(recipe: Recipe, len: u64, inputs: &[Tensor]) -> Result<Self> {
        let datasets = inputs.iter().map(Self::of).collect::<Result<Vec<_>>>()?;
        let dtypes = datasets[0].dtypes.clone();
        let iterations = datasets.iter().find_map(|input| input.iterations.clone());
        Ok(Self { recipe, inputs: inputs.to_vec(), len, dtypes, iterations })
    }

    /// One of the datasets that the recipe reads.
    pub fn input(&self, index: usize) -> &Self {
        self.inputs[index].object().expect("inputs are checked when a dataset is made")
    }
}
