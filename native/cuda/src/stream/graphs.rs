//! Replays lists of commands that recur as CUDA graphs, at the cost of one launch.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUgraphExec_st;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use tenon_core::{Error, Result};

use super::commands::{Commands, Target};
use crate::api::{Driver, Failure, Handle};
use crate::capturing;
use crate::context::Context;

/// A graph of fewer commands saves nothing.
const FEWEST_COMMANDS: usize = 3;
/// How many lists a stream remembers.
const MOST_KEPT: usize = 64;

/// The lists that one stream has run, the latest first.
#[derive(Default)]
pub(super) struct Graphs(VecDeque<(Commands, Replay)>);

enum Replay {
    /// Running it plainly has also let cuBLAS load its kernels, before any capture.
    SeenOnce,
    Captured(Graph),
    Impossible,
}

struct Graph {
    handle: Handle<CUgraphExec_st>,
    context: Arc<Context>,
}

impl Graphs {
    /// Starts the commands, as a graph if they were seen before.
    ///
    /// # Safety
    /// As for [`Commands::issue`], with the same target each time.
    pub unsafe fn run(
        &mut self,
        commands: &Commands,
        target: Target,
        context: &Arc<Context>,
    ) -> Result<()> {
        let mut replay = self.recall(commands);
        // SAFETY: the caller's promise. A graph uses no memory but that of the commands it equals.
        unsafe {
            if let Some(replay @ Replay::SeenOnce) = &mut replay {
                **replay = Graph::capture(commands, target, context);
            }
            match replay {
                Some(Replay::Captured(graph)) => {
                    Ok(target.driver.cuGraphLaunch(graph.handle.0, target.stream)?)
                }
                _ => commands.issue(target),
            }
        }
    }

    /// What is known of these commands. If nothing is, they are remembered.
    fn recall(&mut self, commands: &Commands) -> Option<&mut Replay> {
        if commands.list.len() < FEWEST_COMMANDS {
            return None;
        }
        // Unequal lists differ early, so comparing them all is cheaper than hashing one.
        let Some(position) = self.0.iter().position(|(seen, _)| seen == commands) else {
            self.0.truncate(MOST_KEPT - 1);
            self.0.push_front((commands.clone(), Replay::SeenOnce));
            return None;
        };
        let entry = self.0.remove(position)?;
        self.0.push_front(entry);
        Some(&mut self.0[0].1)
    }
}

impl Graph {
    /// Failing is no error, since the commands can be issued plainly. If they are at fault, that
    /// will say so.
    ///
    /// # Safety
    /// As for [`Commands::issue`].
    unsafe fn capture(commands: &Commands, target: Target, context: &Arc<Context>) -> Replay {
        let Some(turn) = capturing::begin() else { return Replay::Impossible };
        // SAFETY: the caller's promise.
        let instantiated = unsafe { instantiate(commands, target) };
        drop(turn);
        match instantiated {
            Ok(handle) => return Replay::Captured(Self { handle, context: context.clone() }),
            Err(failure) if failure.code == Driver::CAPTURE_INVALIDATED => {
                capturing::stop("another library has waited for the device during a capture");
            }
            Err(failure) => {
                log::debug!("a run is not replayed as a graph: {}", Error::from(failure))
            }
        }
        Replay::Impossible
    }
}

/// Captures the commands, and makes a graph of them that can be launched.
///
/// # Safety
/// As for [`Commands::issue`].
unsafe fn instantiate(
    commands: &Commands,
    target: Target,
) -> Result<Handle<CUgraphExec_st>, Failure> {
    let Target { driver, stream, .. } = target;
    let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the caller's promise. The capture is ended whatever happens in it.
    unsafe {
        // The relaxed mode leaves all threads free to allocate meanwhile.
        driver.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let issued = commands.issue(target);
        driver.cuStreamEndCapture(stream, &mut graph)?;
        let instantiated = match issued {
            Ok(()) => driver.cuGraphInstantiateWithFlags(&mut executable, graph, 0),
            Err(error) => Err(Failure::other(error)),
        };
        _ = driver.cuGraphDestroy(graph);
        instantiated.map(|()| Handle(executable))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use, and the driver lets a running graph finish.
        self.context.clean_up(|driver| unsafe { driver.cuGraphExecDestroy(self.handle.0) });
    }
}
