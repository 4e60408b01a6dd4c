//! A kernel for every op and type.

use std::sync::Arc;

use tenon_core::{Fact, Kernel, Op, Result, error};

use crate::threads::Threads;

/// A kernel for the op.
pub(crate) fn prepare(
    op: &Op,
    _: &[&Fact],
    _: &[Fact],
    _: &Arc<Threads>,
) -> Result<Arc<dyn Kernel>> {
    Err(error!(Unimplemented, "the CPU has no kernel for {op:?}"))
}
