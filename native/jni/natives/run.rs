//! The three things that Java can do with a `Call`, a session's handle for one set of feeds,
//! fetches and targets: run it, profile it, or ask where its nodes would run. The native methods in
//! `session` and in `callable` share them.

use tenon_engine::{Call, Device, Result, RunOptions, Session, Tensor};

use crate::jvm::interruptibly;
use crate::messages::{PlacementReport, ProfiledRun, RunInputs, StepTiming, StopConditions};

/// A call of a session, and where its results go.
pub struct SessionCall<'a> {
    pub session: &'a Session,
    pub call: &'a Call,
    /// A device for each fetch, or none if all go to the host.
    pub fetch_devices: &'a [Device],
}

impl SessionCall<'_> {
    #[inline]
    pub fn run(&self, inputs: &RunInputs) -> Result<Vec<Tensor>> {
        self.with_options(inputs, |options| self.session.run(self.call, &inputs.feeds, options))
    }

    pub fn profile(&self, inputs: &RunInputs) -> Result<ProfiledRun> {
        let profile = |options: RunOptions| self.session.profile(self.call, &inputs.feeds, options);
        let (fetches, timings) = self.with_options(inputs, profile)?;
        Ok(ProfiledRun { fetches, steps: timings.into_iter().map(StepTiming::from).collect() })
    }

    pub fn place(&self, inputs: &RunInputs) -> Result<PlacementReport> {
        let place = |options: RunOptions| self.session.placement(self.call, &inputs.feeds, options);
        Ok(self.with_options(inputs, place)?.into())
    }

    /// Gives work the options of a run, which include the interrupts of its Java thread. The
    /// error of a signature's call is stated in that signature's terms.
    #[inline]
    fn with_options<T>(
        &self,
        inputs: &RunInputs,
        work: impl FnOnce(RunOptions) -> Result<T>,
    ) -> Result<T> {
        let paths = inputs.paths();
        let outcome =
            interruptibly(StopConditions::interrupts(inputs.stop.as_ref()), |interrupts| {
                work(RunOptions {
                    device: inputs.default_device,
                    fetch_devices: self.fetch_devices,
                    paths: &paths,
                    allows_any_path: false,
                    is_dry_run: inputs.is_dry_run,
                    interrupts,
                })
            });
        outcome.map_err(|error| match inputs.signature {
            Some(position) => self.session.blame_signature(error, position as usize, self.call),
            None => error,
        })
    }
}
