//! One run of a call: its snapshot, its steps, its commit, and what happens if a GPU fails.
//!
//! A call is a request, and an executable is its plan for one device. A run works on a snapshot of
//! the variables, and stages changes to resources, such as lookup tables, in a transaction. Both
//! are committed only if the run succeeds.

use std::sync::Arc;

use tenon_core::{Environment, Error, ErrorKind, FedPaths, Result, Tensor, Transaction};

use super::call::{Call, Executable};
use super::reset::Epoch;
use super::{RunOptions, Session};
use crate::devices::Streams;
use crate::executor::{Run, Timing, Workspace};
use crate::interrupts::Interrupts;
use crate::plan::Plan;
use crate::shape_inference::diagnose;
use crate::variables::Snapshot;

/// How an attempt to run an executable has ended, if not in an error.
enum Attempt {
    Finished(Vec<Tensor>),
    /// Nothing has run, since a variable that the plan has as a constant was written meanwhile.
    Outdated,
}

impl Session {
    /// Runs a call, and compiles it first if need be.
    #[inline]
    pub(super) fn execute(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
        mut timings: Option<&mut Vec<Timing>>,
    ) -> Result<Vec<Tensor>> {
        // The loop repeats if a variable that the plan took for a constant has been written. It
        // ends, since a variable that keeps outdating plans is no longer taken for a constant.
        loop {
            let executable = self.executable(call, feeds, options)?;
            let attempt = match self.attempt(&executable, feeds, options, timings.as_deref_mut()) {
                Err(error) if executable.can_fall_back(&error, &self.policy) => {
                    let fallback = self.fall_back(call, &executable, feeds, &error)?;
                    // What the run has done to files, or in custom ops, must not be done twice.
                    if executable.plan.has_effects() {
                        return Err(error);
                    }
                    if let Some(timings) = &mut timings {
                        timings.clear();
                    }
                    self.attempt(&fallback, feeds, options, timings.as_deref_mut())?
                }
                outcome => outcome?,
            };
            if let Attempt::Finished(results) = attempt {
                return Ok(results);
            }
        }
    }

    #[inline]
    fn attempt(
        &self,
        executable: &Executable,
        feeds: &[Tensor],
        options: RunOptions,
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Attempt> {
        let plan = &executable.plan;
        let interrupts = options.interrupts;
        // A run that reads a variable and writes it holds the lock throughout, so no update is
        // lost.
        let _writer =
            if plan.updates_variables { Some(interrupts.lock(&self.writer_lock)?) } else { None };
        interrupts.check()?;

        let outcome = self.devices.lend_streams(|streams| {
            let transaction = Transaction::begin();
            // The lock keeps a reset from coming between the resources and the variables.
            let current = self.epoch.read();
            let epoch = current.clone();
            let variables = Snapshot::take(&self.variables, &plan.accesses, &epoch.last_values);
            drop(current);
            // The variables that the plan has as constants must be of the snapshot's moment too.
            if executable.outdated.is_set() {
                return Ok(Attempt::Outdated);
            }

            let environment = Environment {
                resources: &epoch.resources,
                transaction: &transaction,
                files: &self.files,
                fed: FedPaths {
                    feeds,
                    paths: options.paths,
                    graph: Some(&executable.lowered),
                    allows_any: options.allows_any_path,
                },
                workers: self.devices.cpu.workers(),
            };
            let mut run = Run {
                devices: &self.devices,
                streams: &mut *streams,
                feeds,
                environment,
                interrupts,
                variables,
                timings,
            };
            let enqueued = executable.workspaces.lend(
                || Workspace::new(plan),
                |workspace| workspace.run(plan, &mut run, options.fetch_devices),
            );

            let variables = run.variables;
            let results = streams.finish(enqueued)?;
            if !options.is_dry_run {
                self.commit(plan, &epoch, variables, transaction, streams, interrupts)?;
            }
            Ok(Attempt::Finished(results))
        });
        outcome.map_err(|error: Error| {
            if error.kind() == ErrorKind::ResourceExhausted {
                self.devices.drop_idle_buffers();
            }
            // An error of a fused step is restated as that of the model's own node, if possible.
            diagnose(error, &executable.lowered, feeds)
        })
    }

    /// Publishes what a run has written to variables and resources.
    #[inline]
    fn commit(
        &self,
        plan: &Plan,
        epoch: &Arc<Epoch>,
        variables: Snapshot,
        transaction: Transaction,
        streams: &mut Streams,
        interrupts: Interrupts,
    ) -> Result<()> {
        let commit_resources = transaction.prepare()?;
        if !plan.writes_variables {
            commit_resources();
            return Ok(());
        }

        let holds_writer_lock = plan.updates_variables;
        let _writer =
            if holds_writer_lock { None } else { Some(interrupts.lock(&self.writer_lock)?) };
        // A run that began before a reset counts as having come before it, so its writes are undone.
        if !Arc::ptr_eq(epoch, &self.epoch.read()) {
            return Ok(());
        }
        let replaced = variables.commit(commit_resources)?;
        // The old values' memory is kept for the next run's new values. That run asks for it in the
        // same order, and the pool searches from the end, hence the reversal.
        for old in replaced.into_iter().rev() {
            streams.retire(old);
        }
        Ok(())
    }
}
