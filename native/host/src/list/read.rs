//! Kernels that read a list.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, ensure, refuse};

use super::shapes::{UNKNOWN, decode_shape, decode_shape_tensor};
use super::stack::ListReader;
use super::tensor_list::TensorList;
use crate::integers::{int, ints};
use crate::kernel::HostKernel;

/// Makes tensors of a list's elements.
///
/// A list travels in a scalar of type variant, whose shape says nothing of the elements. So shapes
/// come as inputs: vectors with -1 for an unknown size, or the scalar -1 for an unknown rank. The
/// inputs are:
///
/// 1. the shape of each output, which the run checks;
/// 2. the elements' shape as far as it was inferred, and as the model asks for it;
/// 3. the list;
/// 4. the argument of the [`Read`], if it has one.
pub struct ReadList {
    /// What is read.
    pub read: Read,
    /// The type that the elements must have.
    pub dtype: DType,
}

/// What is read of a list.
#[derive(Clone, Copy, PartialEq)]
pub enum Read {
    /// The element at a scalar index.
    Item,
    /// The last element.
    Last,
    /// The elements at a vector of indices, along a new first axis.
    Gather,
    /// All elements, along a new first axis.
    Stack,
    /// All elements joined along their first axis, and as a second output the int64 size that each
    /// has there. The argument gives those sizes for the elements that are not set.
    Concat,
}

impl ReadList {
    fn output_count(&self) -> usize {
        if self.read == Read::Concat { 2 } else { 1 }
    }

    fn read(&self, list: &TensorList, shape: &Shape, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        let reader = || ListReader::new(list, self.dtype, shape);
        Ok(match self.read {
            Read::Item => {
                let index = int(&arguments[0], "the index")?;
                vec![reader()?.get(index)?]
            }
            Read::Last => {
                let index = list.last_position()? as i64;
                vec![reader()?.get(index)?]
            }
            Read::Gather => vec![reader()?.gather(&ints(&arguments[0])?)?],
            Read::Stack => vec![reader()?.stack()?],
            Read::Concat => reader()?.concat(&ints(&arguments[0])?)?.into(),
        })
    }
}

impl HostKernel for ReadList {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[..self.output_count()].iter().map(|encoded| decode_shape(encoded)).collect()
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let (output_shapes, rest) = inputs.split_at(self.output_count());
        let [inferred, asked, list, arguments @ ..] = rest else {
            unreachable!("two shapes and the list follow the outputs' shapes");
        };
        let inferred = decode_shape_tensor(inferred)?;
        let asked = decode_shape_tensor(asked)?;
        let Some(element_shape) = inferred.merge(&asked) else {
            refuse!("the list's elements have shape {inferred}, not {asked}");
        };

        let outputs = self.read(TensorList::of(list)?, &element_shape, arguments)?;

        // Later ops rely on the shapes that were promised.
        for (output, shape) in outputs.iter().zip(output_shapes) {
            let shape = decode_shape_tensor(shape)?;
            ensure!(shape.admits(output.shape()), "the list gives {output}, not shape {shape}");
        }
        Ok(outputs)
    }

    fn widened(&self) -> Option<Box<dyn HostKernel>> {
        Some(Box::new(Self { dtype: self.dtype.widened(), ..*self }))
    }
}

/// Gives the number of a list's elements, as an int32.
pub struct ListLength;

impl HostKernel for ListLength {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::scalar(TensorList::of(&inputs[0])?.len() as i32)])
    }

    fn widened(&self) -> Option<Box<dyn HostKernel>> {
        Some(Box::new(Self))
    }
}

/// Gives the shape that a list demands of its elements, in the encoding of [`decode_shape`].
pub struct ElementShape {
    /// The rank of that shape, if it is known before the run.
    pub rank: Option<usize>,
    /// The integer type of the output.
    pub dtype: DType,
}

impl HostKernel for ElementShape {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![self.rank.map_or(Shape::UNKNOWN, |rank| Shape::of_sizes(&[rank]))])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let Some(dims) = TensorList::of(&inputs[0])?.element_shape.dims() else {
            return Ok(vec![Tensor::from_ints(self.dtype, &[], &[UNKNOWN])?]);
        };
        let sizes = Vec::from_iter(dims.iter().map(|dim| dim.known().unwrap_or(UNKNOWN)));
        Ok(vec![Tensor::from_ints(self.dtype, &[sizes.len()], &sizes)?])
    }

    fn widened(&self) -> Option<Box<dyn HostKernel>> {
        Some(Box::new(Self { ..*self }))
    }
}
