//! Running a graph.

use std::sync::Arc;

use tenon_core::{
    Device, Error, ErrorKind, Frontend, MemoryUse, Request, Result, Tensor, stack,
    without_subnormals,
};
use tenon_cpu::CpuBackend;
use tenon_runtime::{Call, Devices, Interrupts, Machine, Poll, Report, RunOptions, Timing};
use tenon_tensorflow::Signature;

use crate::graph::Graph;
use crate::memory_limit::default_memory_limit;
use crate::options::SessionOptions;

/// Holds a graph's variables, and runs it. Any number of threads may do so at once.
pub struct Session {
    runtime: tenon_runtime::Session,
    graph: Graph,
    /// Those of the model that it was loaded for.
    signatures: Vec<Signature>,
    /// Whether that model was loaded without keeping its initial state.
    forgoes_reset: bool,
}

impl Session {
    pub(crate) fn open(machine: &Arc<Machine>, graph: &Graph, options: &SessionOptions) -> Self {
        let SessionOptions { cpu, gpu, policy, .. } = options;
        log::debug!(
            "opening a session on {} nodes, with {cpu:?}, {gpu:?}, {policy:?}",
            graph.len()
        );
        let cpu = options.cpu_backend.clone().unwrap_or_else(|| Arc::new(CpuBackend::new(*cpu)));
        let devices = Devices::new(cpu, machine.clone(), *gpu);
        let frontend = graph.nodes.clone().with_ops(options.custom_ops.clone());

        let mut files = options.files.clone();
        files.readable.extend(graph.nodes.folders());
        let memory_limit = options.memory_limit.unwrap_or_else(default_memory_limit);

        let runtime =
            tenon_runtime::Session::new(frontend, devices, options.passes.clone(), policy.clone())
                .with_precision(options.precision)
                .with_file_access(files)
                .with_memory_limit(memory_limit.try_into().unwrap_or(usize::MAX));
        Self { runtime, graph: graph.clone(), signatures: Vec::new(), forgoes_reset: false }
    }

    /// Ends the loading of a model: its present state is what [`Self::reset`] brings back, unless it
    /// forgoes that.
    pub(crate) fn finish_loading(&mut self, signatures: Vec<Signature>, forgoes_reset: bool) {
        if !forgoes_reset {
            self.runtime.keep_state_as_initial();
        }
        self.forgoes_reset = forgoes_reset;
        self.signatures = signatures;
    }

    /// The call for a request: the handle under which the session caches the plans for those feeds,
    /// fetches and targets. It is compiled when it first runs. The session keeps it for as long as
    /// any reference to it lives, a weak one too, and after that while the cache has room.
    #[inline]
    pub fn call(&self, request: Request) -> Arc<Call> {
        self.runtime.call(request)
    }

    /// Runs one of this session's calls, with a tensor for each feed, and returns the fetches.
    #[inline]
    pub fn run(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Vec<Tensor>> {
        as_run(options.interrupts, || self.runtime.run(call, feeds, options))
    }

    /// As [`Self::run`], and times each step.
    pub fn profile(
        &self,
        call: &Call,
        feeds: &[Tensor],
        options: RunOptions,
    ) -> Result<(Vec<Tensor>, Vec<Timing>)> {
        as_run(options.interrupts, || self.runtime.profile(call, feeds, options))
    }

    /// Where each node of a call runs when it is given these feeds, and why. Nothing is run.
    pub fn placement(&self, call: &Call, feeds: &[Tensor], options: RunOptions) -> Result<Report> {
        as_run(options.interrupts, || self.runtime.placement(call, feeds, options))
    }

    /// Restates a call's error in the terms of a signature, given its position among the
    /// [model's](crate::Model::signatures). The error then names inputs and outputs by their keys.
    #[cold]
    pub fn blame_signature(&self, error: Error, position: usize, call: &Call) -> Error {
        let Some(signature) = self.signatures.get(position) else { return error };
        let blame = || Ok(signature.blame(error.clone(), call.request(), &self.graph.nodes));
        stack::with_room(stack::BASE_BYTES, blame).unwrap_or(error)
    }

    /// Puts variables, tables, queues, iterators and seeded random streams back as they were when
    /// the model had been loaded, all at once. A bare graph's become uninitialised.
    ///
    /// A run that is under way finishes on the old state, and its changes are dropped. The reset
    /// waits for one that updates variables, and only that wait can be interrupted.
    pub fn reset(&self, interrupts: Interrupts) -> Result<()> {
        if self.forgoes_reset {
            let message = "the model was loaded without keeping its initial state";
            return Err(Error::new(ErrorKind::FailedPrecondition, message));
        }
        as_run(interrupts, || self.runtime.reset(interrupts))
    }

    /// Frees the variables whose names have a prefix, and the plans that use such nodes.
    pub fn discard(&self, prefix: &str) {
        let has_prefix = |name: &str| name.starts_with(prefix);
        let node_has_prefix =
            |id| self.graph.nodes.full_name(id).is_ok_and(|name| has_prefix(&name));
        self.runtime.discard(has_prefix, node_has_prefix);
    }

    /// The machine's GPU that the graph knows by this number, if the session can use it.
    pub fn gpu(&self, number: u32) -> Option<Device> {
        self.runtime.gpu(number)
    }

    /// The graph that it runs.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// A call on another graph, which shares the session's variables and tables.
    pub(crate) fn call_of(&self, request: Request, graph: Arc<dyn Frontend>) -> Call {
        self.runtime.call_of(request, graph)
    }

    /// Frees the variable, the table or the random stream of a name.
    pub(crate) fn free_state(&self, name: &str) {
        self.runtime.free_state(name);
    }

    /// The state of the session's memory pool on a device.
    pub fn memory(&self, device: Device) -> MemoryUse {
        self.runtime.devices().memory(device)
    }
}

/// Gives work what every run needs of its thread: enough stack, and TensorFlow's arithmetic, in
/// which subnormal numbers are zero.
#[inline]
fn as_run<T: Send>(interrupts: Interrupts, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    with_stack(stack::RUN_BYTES, interrupts, || without_subnormals(work))
}

/// Does work with so many bytes of stack, on another thread if this one has too few. The caller is
/// told of such a move, so that the work still sees the calling thread's interrupts.
#[inline]
pub(crate) fn with_stack<T: Send>(
    bytes: usize,
    interrupts: Interrupts,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if stack::has_room(bytes) {
        return work();
    }
    let Some(Poll { caller, .. }) = interrupts.interrupted else {
        return stack::with_room(bytes, work);
    };
    caller.before_work_moves();
    stack::with_room(bytes, || {
        caller.after_work_moved();
        work()
    })
}
