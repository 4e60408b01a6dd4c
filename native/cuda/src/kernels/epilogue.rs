//! The one kernel that follows a cuBLAS product.

use tenon_core::op::{Binary, Epilogue, Link};
use tenon_core::{Op, Result, Strided, Tensor};

use super::Site;
use super::elementwise::Elementwise;
use super::formula::Formula;
use crate::stream::CudaStream;

/// Applies the epilogue to the site's output, given all of the op's inputs.
/// An empty epilogue launches nothing.
pub(super) fn apply_in_place(
    site: &Site,
    epilogue: Epilogue,
) -> Result<impl FnMut(&mut CudaStream, &[&Tensor], &Tensor) -> Result<()> + Send + use<>> {
    let kernel = (!epilogue.is_empty()).then(|| compile(site, epilogue)).transpose()?;
    Ok(move |stream: &mut CudaStream, inputs: &[&Tensor], result: &Tensor| {
        let Some(kernel) = &kernel else { return Ok(()) };
        let operands = &inputs[inputs.len() - epilogue.operand_count()..];
        kernel.enqueue(stream, &[operands, &[result]].concat(), result)
    })
}

fn compile(site: &Site, epilogue: Epilogue) -> Result<Elementwise> {
    // The formula's values are the operands, the product, and then each link's result.
    let (count, result) = (epilogue.operand_count(), &site.outputs[0]);
    let with_operand = |operand: usize| {
        let op = if operand == 0 && epilogue.scale { Binary::Mul } else { Binary::Add };
        Link { op: op.into(), operands: vec![count + operand, operand] }
    };
    let activation =
        epilogue.activation.map(|op| Link { op: Op::Unary(op), operands: vec![2 * count] });
    let links = Vec::from_iter((0..count).map(with_operand).chain(activation));
    let formula = Formula::new(&vec![result.dtype; count + 1], &links, result.dtype);

    let inputs = site.inputs[site.inputs.len() - count..].iter().chain([&result]);
    let walks = inputs.map(|input| Strided::broadcast(&input.sizes(), &result.sizes()));
    Elementwise::new(site, formula, &Vec::from_iter(walks))
}
