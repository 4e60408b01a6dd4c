//! Fast kernels for the float32 work that models spend their time in.

use std::sync::Arc;

use tenon_core::{Fact, Kernel, Op, Result};

use crate::simd::Isa;
use crate::threads::Threads;

/// The tuned kernels of one instruction set.
pub(crate) struct Kernels;

impl Kernels {
    pub fn new(_: Isa, _: Arc<Threads>) -> Self {
        Self
    }

    /// A kernel for the op, or `None` to leave it to the general ones.
    pub fn prepare(&self, _: &Op, _: &[&Fact], _: &[Fact]) -> Result<Option<Arc<dyn Kernel>>> {
        Ok(None)
    }
}
