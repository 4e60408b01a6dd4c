//! Runs kernels with effects in unit tests, as a session would.

use tenon_core::{
    CallerAlone, Environment, FedPaths, FileAccess, Resources, Result, Tensor, Transaction,
};

use crate::HostKernel;

/// A run in progress. Dropping it makes it a run that has failed.
pub struct Run<'a> {
    resources: &'a Resources,
    transaction: Transaction,
}

impl<'a> Run<'a> {
    pub fn begin(resources: &'a Resources) -> Self {
        Self { resources, transaction: Transaction::begin() }
    }

    pub fn apply(&self, kernel: &impl HostKernel, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let environment = Environment {
            resources: self.resources,
            transaction: &self.transaction,
            files: &FileAccess::default(),
            fed: FedPaths::default(),
            workers: &CallerAlone,
        };
        kernel.run(inputs.iter().copied().cloned().collect(), environment)
    }

    pub fn commit(self) {
        self.transaction.prepare().unwrap()();
    }
}

/// Applies a kernel in a run of its own, which is committed if the kernel succeeds.
pub fn run_alone(kernel: &impl HostKernel, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    let resources = Resources::default();
    let run = Run::begin(&resources);
    let outputs = run.apply(kernel, inputs)?;
    run.commit();
    Ok(outputs)
}
