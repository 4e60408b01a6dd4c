//! What a tuned kernel is planned for, and what the plan is.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenon_core::op::Precision;
use tenon_core::{Fact, Tensor};

use super::Machine;
use super::product::{Factors, Packed};
use crate::fused::{Encoding, Narrow};

/// A kernel that is planned for concrete shapes. It computes the output's bytes from the inputs'.
/// An input that [is no data](is_data), such as a list of axes, is an empty slice.
pub(super) type Work = Box<dyn Fn(&Machine, &[&[u8]], &mut [u8]) + Send + Sync>;

/// What an op is planned for: concrete shapes, none of them empty, and the means to run it.
pub(super) struct Site<'a> {
    pub inputs: &'a [&'a Fact],
    pub output: &'a Fact,
    /// The op with its tensors' encodings, unless all are plain.
    pub narrow: Option<&'a Narrow>,
    pub machine: &'a Machine,
    /// The op's weights that were packed in advance.
    pub weights: &'a [Arc<Packed>],
    /// The filter of a convolution in small groups, as depthwise ones.
    pub split_filter: Option<&'a Tensor>,
    /// How many threads to plan for.
    pub threads: usize,
}

impl Site<'_> {
    pub fn encoding(&self, input: usize) -> Encoding {
        encoding_of(self.narrow, input)
    }

    pub fn output_encoding(&self) -> Encoding {
        self.narrow.map_or(Encoding::Plain, |narrow| narrow.output)
    }

    /// How a product of the first two inputs reads them, if some kernel can.
    pub fn factors(&self, precision: Precision) -> Option<Factors> {
        Factors::new(precision, [self.encoding(0), self.encoding(1)], &self.machine.routines)
    }

    /// Wraps a closure as [`Work`]. Kernels index by the shapes that they were planned for, without
    /// bounds checks, so their safety rests on the check made here that the slices have those
    /// sizes.
    pub fn work(
        self,
        work: impl Fn(&Machine, &[&[u8]], &mut [u8]) + Send + Sync + 'static,
    ) -> Option<Work> {
        let input_lens: Vec<usize> = self.inputs.iter().map(|input| byte_count(input)).collect();
        let output_len = byte_count(self.output);
        Some(Box::new(move |machine, inputs, output| {
            let inputs_fit = inputs.iter().map(|input| input.len()).eq(input_lens.iter().copied());
            assert!(inputs_fit && output.len() == output_len, "work keeps its shapes");
            work(machine, inputs, output);
        }))
    }

    /// The same as [`Self::work`], for a kernel whose data is all float32.
    pub fn work_on_floats(
        self,
        work: impl Fn(&Machine, &[&[f32]], &mut [f32]) + Send + Sync + 'static,
    ) -> Option<Work> {
        self.work(move |machine, inputs, output| {
            let inputs: SmallVec<[_; 8]> = inputs.iter().map(|input| floats(input)).collect();
            work(machine, &inputs, cast_slice_mut(output));
        })
    }
}

/// The encoding of an input of an op, which may have none.
pub(super) fn encoding_of(narrow: Option<&Narrow>, input: usize) -> Encoding {
    narrow.map_or(Encoding::Plain, |narrow| narrow.inputs[input])
}

/// Whether a value has the type of some encoding. Any other is a parameter.
pub(super) fn is_data(value: &Fact) -> bool {
    Encoding::is_storage_type(value.dtype)
}

/// The number of bytes that a kernel is given for a value.
pub(super) fn byte_count(value: &Fact) -> usize {
    if is_data(value) { value.sizes().iter().product::<usize>() * value.dtype.width() } else { 0 }
}

/// An input of float32. That of a parameter is empty, and may have any address.
#[inline]
pub(super) fn floats(bytes: &[u8]) -> &[f32] {
    if bytes.is_empty() { &[] } else { cast_slice(bytes) }
}
