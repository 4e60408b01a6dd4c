//! The passes that serve every device, and the order in which all passes run.
//!
//! [`tenon_core::rewrite`] says what a pass is, and has the tools to write one. A request's graph
//! goes through these lists of them:
//!
//! 1. [`SESSION_PASSES`] use what the session knows: its feeds' sizes and its variables.
//! 2. For the CPU, `halves` and the back end's [early passes](tenon_core::Backend::early_passes)
//!    turn 16-bit and quantised arithmetic into float32, which the later ones know.
//! 3. `fold` and [`GENERAL_PASSES`] simplify and fuse. The result is kept for all placements,
//!    unless step 2 had work to do.
//! 4. The back end's [own passes](tenon_core::Backend::passes) follow if the run stays on it. That
//!    is known beforehand only of the CPU, since a GPU may decline any op.
//! 5. [`LATE_PASSES`] deal with what the back end has left.
//!
//! Fusion is for float32. Passes work on the graph of one request, so any output can still be
//! fetched. If a fused op refuses its input in a run, the shape rules are applied to the graph from
//! before the passes, and the error names the user's own node.

mod activations;
mod attention;
mod blocks;
mod chains;
mod coefficient;
mod epilogue;
mod feeds;
mod fold;
mod halves;
mod hoist;
mod layer_norm;
mod magnification;
mod padding;
mod polynomial;
mod precision;
mod reshapes;
mod shapes;
mod share;
mod simplify;
mod steps;
mod variables;

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use tenon_core::op::Precision;
use tenon_core::rewrite::{EarlyPass, Pass, rewrite};
use tenon_core::{Error, Graph, Result, refuse};

use crate::devices::Devices;
use crate::feed_pattern::FeedPattern;
use crate::variables::{Outdated, Variables};

/// A pass that needs more than the graph.
type SessionPass = Pass<fn(&Graph, &Context<'_>) -> Result<Graph>>;

const SESSION_PASSES: &[SessionPass] = &[feeds::PASS, variables::PASS];

/// The passes that recognise large patterns come before those that would fuse parts of them.
const GENERAL_PASSES: &[Pass] = &[
    simplify::PASS,
    shapes::PASS,
    share::PASS,
    hoist::PASS,
    reshapes::PASS,
    padding::PASS,
    layer_norm::PASS,
    activations::PASS,
    attention::PASS,
    epilogue::PASS,
    chains::PASS,
];

/// These come after a back end's own passes, whose patterns they would hide.
const LATE_PASSES: &[Pass] = &[blocks::PASS];

/// What passes may use of their session.
pub(crate) struct Context<'a> {
    pub devices: &'a Devices,
    /// Which of the feeds agree in size.
    pub pattern: &'a FeedPattern,
    pub variables: &'a Variables,
    /// Is set when a variable that the graph took for a constant is written.
    pub outdated: &'a Arc<Outdated>,
    /// What float32 products may round their operands to.
    pub precision: Precision,
}

/// Which passes run: by default all. Parses `all`, `none`, or a list such as `-attention,-chains`.
#[derive(Clone, Debug, Default)]
pub struct Passes {
    are_all_left_out: bool,
    left_out: Vec<String>,
}

impl Passes {
    /// Whether [`Self::optimise`] gives the CPU another graph than it gives other devices.
    pub(crate) fn singles_out_cpu(&self, lowered: &Graph, devices: &Devices) -> bool {
        self.widens_halves(lowered) || self.early_passes(lowered, devices).next().is_some()
    }

    /// Applies the passes up to the general ones. If `is_for_cpu` is set, the result may have ops
    /// that no other device runs.
    pub(crate) fn optimise(
        &self,
        lowered: &Graph,
        is_for_cpu: bool,
        context: &Context<'_>,
    ) -> Result<Graph> {
        let mut graph = Cow::Borrowed(lowered);
        self.apply_in_session(SESSION_PASSES, &mut graph, context)?;
        if is_for_cpu {
            if self.widens_halves(lowered) {
                self.apply_in_session(&[halves::PASS], &mut graph, context)?;
            }
            for pass in self.early_passes(lowered, context.devices) {
                self.apply_in_session(&[fold::VECTORS_ONLY], &mut graph, context)?;
                graph = Cow::Owned((pass.run)(&graph)?);
            }
        }
        self.apply_in_session(&[fold::PASS], &mut graph, context)?;
        self.apply(GENERAL_PASSES, &mut graph)?;
        drop_unused_nodes(&graph)
    }

    /// Applies the remaining passes to an optimised graph, once it is known where that runs.
    pub(crate) fn tune(
        &self,
        optimised: Arc<Graph>,
        stays_on_cpu: bool,
        context: &Context<'_>,
    ) -> Result<Arc<Graph>> {
        let mut graph = Cow::Borrowed(&*optimised);
        // Without the instructions, the CPU's passes should choose as they do for float32.
        let is_in_vain = stays_on_cpu && context.devices.cpu.why_not_bfloat16().is_some();
        if context.precision != Precision::Float32 && !is_in_vain {
            graph = Cow::Owned(drop_unused_nodes(&precision::allow(&graph, context.precision)?)?);
        }
        if stays_on_cpu {
            self.apply(context.devices.cpu.passes(), &mut graph)?;
        }
        self.apply(LATE_PASSES, &mut graph)?;
        match graph {
            Cow::Borrowed(_) => Ok(optimised),
            Cow::Owned(tuned) => drop_unused_nodes(&tuned).map(Arc::new),
        }
    }

    /// Logs each name to leave out that no pass has. Such a name is not an error, so that a setting
    /// outlives the pass that it names.
    pub(crate) fn warn_of_unknown_names(&self, devices: &Devices) {
        let others = GENERAL_PASSES.iter().chain(devices.cpu.passes()).chain(LATE_PASSES);
        let mut names = Vec::from_iter(SESSION_PASSES.iter().map(|pass| pass.name));
        names.push(halves::PASS.name);
        names.extend(devices.cpu.early_passes().iter().map(|pass| pass.name));
        names.push(fold::PASS.name);
        names.extend(others.map(|pass| pass.name));

        for name in self.left_out.iter().filter(|name| !names.contains(&name.as_str())) {
            log::warn!(
                "there is no pass '{name}' to leave out; the passes are {}",
                names.join(", ")
            );
        }
    }

    fn apply(&self, passes: &[Pass], graph: &mut Cow<'_, Graph>) -> Result<()> {
        for pass in passes {
            if self.should_run(pass, graph) {
                *graph = Cow::Owned((pass.run)(graph)?);
            }
        }
        Ok(())
    }

    fn apply_in_session(
        &self,
        passes: &[SessionPass],
        graph: &mut Cow<'_, Graph>,
        context: &Context<'_>,
    ) -> Result<()> {
        for pass in passes {
            if self.should_run(pass, graph) {
                *graph = Cow::Owned((pass.run)(graph, context)?);
            }
        }
        Ok(())
    }

    fn widens_halves(&self, lowered: &Graph) -> bool {
        self.includes(halves::PASS.name) && halves::applies_to(lowered)
    }

    /// Those of the CPU's early passes that are to run on a graph.
    fn early_passes(&self, lowered: &Graph, devices: &Devices) -> impl Iterator<Item = EarlyPass> {
        let passes = devices.cpu.early_passes().iter().copied();
        passes.filter(|pass| self.includes(pass.name) && (pass.applies_to)(lowered))
    }

    fn should_run<F>(&self, pass: &Pass<F>, graph: &Graph) -> bool {
        self.includes(pass.name) && pass.applies_to(graph)
    }

    fn includes(&self, pass: &str) -> bool {
        !self.are_all_left_out && !self.left_out.iter().any(|name| name == pass)
    }
}

/// Drops the nodes that the last pass has replaced.
fn drop_unused_nodes(graph: &Graph) -> Result<Graph> {
    rewrite(graph, |_, _| Ok(None))
}

impl FromStr for Passes {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut passes = Self::default();
        for item in list.split(',').map(str::trim) {
            if let Some(name) = item.strip_prefix('-') {
                passes.left_out.push(name.to_owned());
            } else if item == "none" {
                passes.are_all_left_out = true;
            } else if !matches!(item, "" | "all") {
                refuse!("'{item}' is neither 'none' nor a pass to leave out, as in '-attention'");
            }
        }
        Ok(passes)
    }
}
