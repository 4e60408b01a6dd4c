//! A session: a model's variables, and the plans that were made for its requests.
//!
//! What a session works out is kept at three levels:
//!
//! | Level | One for each | Made by |
//! |---|---|---|
//! | [`Call`] | request: its feeds, fetches and targets | looking it up |
//! | `Program` | pattern of the feeds' ranks and equal sizes | lowering, and the general passes |
//! | `Executable` | target device | the back end's passes, placement and planning |
//!
//! A session has one *writer lock*. A run that computes a variable from its own value holds it from
//! start to end, so that no update is lost. A run that only assigns takes it for its commit. A run
//! that writes nothing never takes it.
//!
//! Each host buffer is charged to the account of the session whose run the thread is in, until it
//! is freed. That enforces the session's memory limit without handing an allocator to every op.

mod cache;
mod call;
mod compile;
mod constants;
mod report;
mod reset;
mod run;

use std::sync::Arc;

pub use call::Call;
pub use report::{Placement, Report, Transfer};
use tenon_core::account::Account;
use tenon_core::op::Precision;
use tenon_core::{Device, FileAccess, Frontend, Graph, PathFeed, Request, Result, Tensor, lock};

use self::cache::CallCache;
use self::constants::SharedConstants;
use self::report::Reporter;
use crate::devices::Devices;
use crate::executor::Timing;
use crate::housekeeping::Watched;
use crate::interrupts::Interrupts;
use crate::passes::Passes;
use crate::placement::Policy;
use crate::shape_inference::check_feeds;
use crate::variables::Variables;

/// Runs a model. Any number of threads may do so at once, and only runs that write variables
/// wait for each other. A run changes variables and resources only if it succeeds.
pub struct Session {
    frontend: Arc<dyn Frontend>,
    devices: Devices,
    passes: Passes,
    policy: Policy,
    precision: Precision,
    files: FileAccess,
    /// What its weights, variables, buffers and results take on the host.
    memory: Arc<Account>,
    variables: Watched<Variables>,
    writer_lock: parking_lot::Mutex<()>,
    /// A reset replaces it.
    epoch: parking_lot::RwLock<Arc<reset::Epoch>>,
    calls: Watched<CallCache>,
    constants: SharedConstants,
}

/// What may differ from one run of a call to the next, beside its feeds.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions<'a> {
    /// The device of the nodes that name none. By default the amount of work decides.
    /// The CPU keeps the whole run there, whatever the nodes name.
    pub device: Option<Device>,
    /// Where each fetch is wanted; by default, on the host.
    pub fetch_devices: &'a [Device],
    /// The feeds whose strings name files.
    pub paths: &'a [PathFeed],
    /// Whether ops may use any file. That is for a graph of which no part came from a file.
    pub allows_any_path: bool,
    /// Whether its changes to variables and resources are dropped, as those of a failed run are.
    pub is_dry_run: bool,
    /// What can end the run early.
    pub interrupts: Interrupts<'a>,
}

impl Session {
    /// A session whose variables are not yet initialised.
    pub fn new(
        frontend: Arc<dyn Frontend>,
        devices: Devices,
        passes: Passes,
        policy: Policy,
    ) -> Self {
        passes.warn_of_unknown_names(&devices);
        Self {
            frontend,
            devices,
            passes,
            policy,
            precision: Precision::default(),
            files: FileAccess::default(),
            memory: Arc::new(Account::with_limit(usize::MAX)),
            variables: Watched::default(),
            writer_lock: parking_lot::Mutex::default(),
            epoch: parking_lot::RwLock::default(),
            calls: Watched::default(),
            constants: SharedConstants::default(),
        }
    }

    /// The same session, whose graph may use these files beside those whose paths are fed.
    #[must_use]
    pub fn with_file_access(self, files: FileAccess) -> Self {
        Self { files, ..self }
    }

    /// The same session, whose float32 products may round their operands to this precision.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The same session, which may hold so many bytes on the host.
    #[must_use]
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { memory: Arc::new(Account::with_limit(bytes)), ..self }
    }

    /// The session's devices.
    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    /// The call for a request. It is compiled when it first runs. The session keeps it for as
    /// long as any reference to it lives, a weak one too, and after that while there is room.
    pub fn call(&self, request: Request) -> Arc<Call> {
        self.calls.get_or_add(request)
    }

    /// A call on another model, which shares this session's variables, resources and devices. The
    /// session does not keep it.
    pub fn call_of(&self, request: Request, frontend: Arc<dyn Frontend>) -> Call {
        Call { frontend: Some(frontend), ..Call::new(&request) }
    }

    /// Runs one of this session's calls, with a tensor for each feed, and returns the fetches.
    pub fn run(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Vec<Tensor>> {
        self.memory.pay_for(|| self.execute(call, feeds, options, None))
    }

    /// As [`Self::run`], and times each step.
    pub fn profile(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
    ) -> Result<(Vec<Tensor>, Vec<Timing>)> {
        let mut timings = Vec::new();
        let results =
            self.memory.pay_for(|| self.execute(call, feeds, options, Some(&mut timings)))?;
        Ok((results, timings))
    }

    /// Where each node of a call runs when it is given these feeds. Nothing is run.
    pub fn placement(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Report> {
        self.memory.pay_for(|| {
            let executable = self.executable(call, feeds, options)?;
            check_feeds(&executable.lowered, feeds)?;
            let default_reason = match &executable.default.reason {
                Some(reason) => reason.clone(),
                None => self.explain_choice(call, feeds)?,
            };
            let reporter = Reporter {
                plan: &executable.plan,
                feeds,
                fetch_devices: options.fetch_devices,
                default_device: executable.default.device,
                default_reason,
                devices: &self.devices,
                precision: self.precision,
            };
            Ok(reporter.report(&executable.lowered))
        })
    }

    /// The graph that runs for a call, after all passes.
    pub fn optimised(&self, call: &Call, feeds: &[Tensor]) -> Result<Arc<Graph>> {
        Ok(self.executable(call, feeds, RunOptions::default())?.plan.graph.clone())
    }

    /// The machine's GPU that graphs know by this number, if the session can use it.
    pub fn gpu(&self, graph_number: u32) -> Option<Device> {
        let gpu = Device::Gpu(self.policy.machine_number(graph_number).ok()?);
        self.policy.check_fetch_device(gpu, &self.devices.machine).ok().map(|()| gpu)
    }

    /// Frees the variable or the resource of a name.
    pub fn free_state(&self, name: &str) {
        self.variables.remove(name);
        self.epoch.read().resources.remove(name);
    }

    /// Frees the values of some variables, and the plans of the requests that name some nodes.
    pub fn discard(&self, is_variable: impl Fn(&str) -> bool, is_node: impl Fn(u32) -> bool) {
        self.variables.clear(is_variable);
        for call in self.calls.all() {
            let names_node = call.named_nodes().any(&is_node);
            // An outdated program may hold a value that was just cleared.
            lock(&call.programs).retain(|program| !names_node && !program.outdated.is_set());
        }
        // Callers' buffer pools keep the values that the last run replaced.
        self.devices.drop_idle_buffers();
    }
}
