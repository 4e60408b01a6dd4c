//! The one kernel behind element-wise ops, their chains, and copies along a walk.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::Link;
use tenon_core::{DType, Launch, Op, Result, Strided, Tensor};
use tenon_gpu::{Access, Describe};

use super::formula::Formula;
use super::source::{Walk, index_typedef};
use super::{Dims, Function, Site, SourceFile, tensor_address};
use crate::stream::{CudaStream, check_argument_bytes};

static FILE: SourceFile = source!("elementwise.cu");

const THREADS: usize = 256;

/// The kernel's arguments: the output, the count and a `Fault`, and then these for each input.
const LEADING_ARGUMENT_BYTES: usize = size_of::<[u64; 4]>();
const ARGUMENT_BYTES_PER_INPUT: usize = size_of::<u64>() + size_of::<Reading>();

/// A `Unary`, `Binary`, `Select`, `Cast` or `Chain`. A single op is a chain of one link.
pub(super) fn specialize(op: &Op, site: Site) -> Result<Launch> {
    let mut inputs = Vec::from_iter(site.inputs.iter().map(|input| input.dtype));
    let mut output = site.outputs[0].dtype;
    if *op == Op::Select {
        output = bits_of(output);
        inputs[1..].fill(output);
    }
    let formula = match op {
        Op::Chain(chain) => Formula::new(&inputs, &chain.links, output),
        Op::Cast(to) if *to == inputs[0] => copy_formula(output),
        _ => {
            let link = Link { op: op.clone(), operands: (0..inputs.len()).collect() };
            Formula::new(&inputs, &[link], output)
        }
    };
    let shape = site.outputs[0].sizes();
    let walks = site.inputs.iter().map(|input| Strided::broadcast(&input.sizes(), &shape));
    let kernel = Elementwise::new(&site, formula, &Vec::from_iter(walks))?;
    site.launch(move |stream, inputs, outputs| kernel.enqueue(stream, inputs, &outputs[0]))
}

/// The formula that leaves an element's bits as they are.
pub(super) fn copy_formula(dtype: DType) -> Formula {
    Formula::new(&[bits_of(dtype)], &[], bits_of(dtype))
}

/// The type that stands for all of its width where data is only moved.
fn bits_of(dtype: DType) -> DType {
    match dtype.width() {
        1 => DType::U8,
        2 => DType::U16,
        4 => DType::U32,
        _ => DType::U64,
    }
}

/// A formula, compiled, and the way to each of its inputs.
pub(super) struct Elementwise {
    function: Function,
    count: usize,
    lanes: usize,
    readings: Vec<Reading>,
    fault: Option<Describe>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reading {
    walk: Walk,
    access: i64,
}

impl Elementwise {
    /// Each input has a walk that visits its elements in the output's order.
    pub(super) fn new(site: &Site, formula: Formula, walks: &[Strided]) -> Result<Self> {
        check_argument_bytes(LEADING_ARGUMENT_BYTES + walks.len() * ARGUMENT_BYTES_PER_INPUT)?;
        let (count, lanes) = (walks[0].count(), formula.lanes());
        let reading =
            |walk| Ok(Reading { walk: Walk::new(walk)?, access: Access::of(walk, lanes) as i64 });
        let readings = walks.iter().map(reading).collect::<Result<_>>()?;
        let prelude = formula.definitions() + index_typedef(count);
        let function = site.function(&FILE, &prelude, "elementwise")?;
        Ok(Self { function, count, lanes, readings, fault: formula.fault })
    }

    pub(super) fn enqueue(
        &self,
        stream: &mut CudaStream,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<()> {
        let dims = Dims::linear(self.count.div_ceil(self.lanes), THREADS);
        let arguments = stream.kernel(&self.function, dims).tensor(output).value(self.count as u64);
        let mut arguments = match &self.fault {
            Some(describe) => arguments.fault(describe),
            None => arguments.value([0u64; 2]),
        };
        for (input, mut reading) in inputs.iter().zip(self.readings.iter().copied()) {
            let pack = (self.lanes * input.dtype().width()) as u64;
            if reading.access == Access::Packed as i64
                && !tensor_address(input).is_multiple_of(pack)
            {
                reading.access = Access::Scattered as i64;
            }
            arguments = arguments.tensor(input).value(reading);
        }
        arguments.enqueue()
    }
}
