//! Rounds the float32 operands of a product to bfloat16, for the tensor cores. The result stays
//! float32.

use tenon_core::op::{Link, Precision};
use tenon_core::{DType, Op, Result, Strided, Tensor};
use tenon_gpu::count_elements;

use crate::kernels::common::CallSite;
use crate::kernels::elementwise::{ElementwiseKernel, Formula};
use crate::stream::CudaStream;

/// With fewer rows or columns in the result, reading the operands takes longer than multiplying
/// them, and rounding them would only read them once more.
const MIN_SIDE: usize = 64;

/// The kernels that round an op's first two inputs, if it gains by that.
pub(in crate::kernels) struct Rounding(Option<[ElementwiseKernel; 2]>);

impl Rounding {
    /// Whether a product with so many rows and columns of results rounds its operands.
    pub fn applies(site: &CallSite, precision: Precision, [rows, columns]: [usize; 2]) -> bool {
        precision == Precision::BFloat16
            && site.dtype() == DType::F32
            && site.gpu.context.card.has_bfloat16()
            && rows.min(columns) >= MIN_SIDE
            && site.inputs.iter().all(|input| count_elements(input) > 0)
    }

    pub fn new(site: &CallSite, precision: Precision, result: [usize; 2]) -> Result<Self> {
        if !Self::applies(site, precision, result) {
            return Ok(Self(None));
        }
        let kernel = |input: usize| {
            let cast = Link { op: Op::Cast(DType::BF16), operands: vec![0] };
            let walk = Strided::contiguous(&[count_elements(site.inputs[input])]);
            ElementwiseKernel::new(site, Formula::new(&[DType::F32], &[cast], DType::BF16), &[walk])
        };
        Ok(Self(Some([kernel(0)?, kernel(1)?])))
    }

    /// The type of what [`Self::operands`] gives.
    pub fn dtype(&self, site: &CallSite) -> DType {
        if self.0.is_some() { DType::BF16 } else { site.dtype() }
    }

    /// The two tensors to multiply, given all of the op's inputs.
    pub fn operands(&self, stream: &mut CudaStream, inputs: &[&Tensor]) -> Result<[Tensor; 2]> {
        let mut operands = [inputs[0].clone(), inputs[1].clone()];
        for (operand, kernel) in operands.iter_mut().zip(self.0.iter().flatten()) {
            let bytes = stream.scratch(operand.len() * DType::BF16.width())?;
            let rounded =
                Tensor::from_storage(DType::BF16, operand.shape(), bytes.storage().clone())?;
            kernel.enqueue(stream, &[operand], &rounded)?;
            *operand = rounded;
        }
        Ok(operands)
    }
}
