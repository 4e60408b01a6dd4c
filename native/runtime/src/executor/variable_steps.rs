//! The steps that read and write variables. They work on the run's snapshot alone.
//!
//! The snapshot is the run's own view of the variables, whose writes are committed only if the run
//! succeeds. `access` is a variable's position in it. A *patch* is a sparse update, which
//! overwrites ranges of elements from the given starts on.

use std::sync::Arc;

use tenon_core::op::Variable;
use tenon_core::{Bool, Device, Fact, Result, Tensor};

use super::Run;
use crate::bound_op::Outputs;
use crate::plan::{Action, Step};
use crate::variables::Patch;

/// Runs a step whose action is on a variable, and returns its outputs.
#[inline]
pub(super) fn run(step: &Step, inputs: &[&Tensor], run: &mut Run) -> Result<Outputs> {
    match &step.action {
        Action::Read { access, variable } => Ok([read(*access, variable, step.node, run)?].into()),
        Action::IsSet { access } => {
            let is_set = run.variables.entry(*access).is_set();
            Ok([Tensor::scalar(Bool::from(is_set))].into())
        }
        Action::Assign { access, variable } => {
            assign(*access, variable, inputs[0], run)?;
            Ok(Outputs::new())
        }
        Action::Patch { access, variable } => {
            patch(*access, variable, inputs[0], inputs[1], run)?;
            Ok(Outputs::new())
        }
        Action::Compute | Action::Repeat { .. } => unreachable!("the step uses no variable"),
    }
}

fn read(access: usize, variable: &Variable, node: usize, run: &mut Run) -> Result<Tensor> {
    // Lookup tables are read as they are now, not as of the snapshot. A key that another run has
    // just added must not meet an embedding from before that run.
    if run.environment.transaction.take_has_read_newer() {
        run.variables.refresh();
    }
    run.variables.entry(access).read(variable, node)
}

fn assign(access: usize, variable: &Variable, value: &Tensor, run: &mut Run) -> Result<()> {
    variable.check(&Fact::like(value))?;

    // Whoever has fed a tensor on a GPU can still write to it through its address.
    let is_fed = || run.feeds.iter().any(|feed| Arc::ptr_eq(feed.storage(), value.storage()));
    let needs_copy = value.device() != Device::Cpu && is_fed();
    let value = if needs_copy { run.copy_to(value, value.device())? } else { value.snapshot()? };

    if let Some(replaced) = run.variables.entry(access).assign(value) {
        // This run made the replaced value too, so its memory can serve a later one.
        run.streams.retire(replaced);
    }
    Ok(())
}

fn patch(
    access: usize,
    variable: &Variable,
    starts: &Tensor,
    values: &Tensor,
    run: &mut Run,
) -> Result<()> {
    let entry = run.variables.entry(access);
    let unpatched = entry.unpatched(variable)?;
    let patch = Patch::new(unpatched, starts, values)?;

    // Patches are applied on the host, so the variable moves there and stays.
    if unpatched.device() != Device::Cpu {
        let on_host = run.streams.copy_to(run.devices, unpatched, Device::Cpu)?;
        entry.assign(on_host);
    }
    entry.patch(patch);
    Ok(())
}
