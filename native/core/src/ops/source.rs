//! Values that come from outside a graph: feeds and variables.
//!
//! A `Fact` is what is known of a value's type, shape and elements.

use std::sync::Arc;

use crate::{DType, Fact, Port, Result, Shape, Tensor, ensure, error};

/// A value that the caller supplies.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// Its position among the feeds.
    pub position: usize,
    /// The type that it must have.
    pub dtype: DType,
    /// The shape that it must have. Passes rely on it.
    pub shape: Shape,
}

impl Input {
    /// Refuses a tensor of another type or shape.
    #[inline]
    pub fn check(&self, fed: &Tensor) -> Result<()> {
        let Self { position, dtype, shape } = self;
        if fed.dtype() == *dtype && shape.admits(fed.shape()) {
            return Ok(());
        }
        let misfit = error!(InvalidArgument, "it takes {dtype}{shape}, but was fed {fed}");
        Err(misfit.at_port(Port::Feed(*position)))
    }
}

/// A tensor that a session keeps between runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// What identifies it in its session.
    pub name: Arc<str>,
    /// The type of its values.
    pub dtype: DType,
    /// The shape of its values. Passes rely on it.
    pub shape: Shape,
}

impl Variable {
    /// Refuses a value of another type or shape.
    pub fn check(&self, value: &Fact) -> Result<()> {
        let Self { name, dtype, shape } = self;
        let fits = value.dtype == *dtype && shape.merge(&value.shape).is_some();
        ensure!(fits, "variable '{name}' holds {dtype}{shape}, not {value}");
        Ok(())
    }

    /// The shape rule of `Op::Patch`, a sparse update. Its inputs are the row-major positions at
    /// which the overwritten ranges start, and the new elements of those ranges.
    pub(crate) fn check_patch(&self, inputs: &[&Fact]) -> Result<()> {
        let Self { name, dtype, .. } = self;
        let starts = inputs[0];
        let values = inputs[1];
        ensure!(starts.dtype == DType::I64, "a patch's starts must be int64, not {starts}");
        ensure!(values.dtype == *dtype, "variable '{name}' holds {dtype}, not {values}");
        Ok(())
    }
}
