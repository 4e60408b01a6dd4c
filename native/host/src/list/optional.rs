//! Optionals: variants that hold either some tensors or nothing. A variant is a scalar tensor that
//! holds an object, so an optional has the shape of a scalar.

use tenon_core::{Bool, Environment, Fact, Result, Shape, Tensor, error, refuse};

use crate::components::Components;
use crate::kernel::HostKernel;

/// The object inside the variant.
type Optional = Option<Vec<Tensor>>;

/// An optional that holds nothing.
pub fn empty_optional() -> Tensor {
    optional_of(None)
}

pub(crate) fn optional_of(contents: Optional) -> Tensor {
    Tensor::from_object(contents)
}

fn contents(variant: &Tensor) -> Result<&Optional> {
    variant.object().ok_or_else(|| error!(InvalidArgument, "the variant is not an optional"))
}

/// Makes an optional that holds its inputs.
pub struct OptionalFromValues;

impl HostKernel for OptionalFromValues {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![optional_of(Some(inputs))])
    }
}

/// Tells whether an optional holds tensors.
pub struct OptionalHasValues;

impl HostKernel for OptionalHasValues {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::scalar(Bool::from(contents(&inputs[0])?.is_some()))])
    }
}

/// Gives the tensors that an optional holds, and fails if they are not the expected ones.
pub struct OptionalValues(pub Components);

impl HostKernel for OptionalValues {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(self.0.shapes.clone())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let Some(values) = contents(&inputs[0])? else { refuse!("the optional has no value") };
        self.0.check(values, "the optional")?;
        Ok(values.clone())
    }
}
