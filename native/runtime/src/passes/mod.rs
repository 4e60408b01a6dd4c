//! Passes: functions from graph to graph that keep the results and save work.

mod activations;
mod attention;
mod bands;
mod chains;
mod copier;
mod draft;
mod epilogue;
mod feeds;
mod fold;
mod hoist;
mod layer_norm;
mod liveness;
mod padding;
mod polynomial;
mod reshapes;
mod shapes;
mod share;
mod simplify;
mod variables;
mod winograd;

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use draft::rewrite;
use tenon_core::{Error, Graph, Result, refuse};

use crate::devices::Devices;
use crate::pattern::Pattern;
use crate::variables::{Outdated, Variables};

type Pass = fn(&Graph, &Context<'_>) -> Result<Graph>;

/// All passes in order, under the names that users type.
const PASSES: [(&str, Pass); 16] = [
    ("feeds", feeds::run),
    ("variables", variables::run),
    ("fold", fold::run),
    ("simplify", simplify::run),
    ("shapes", shapes::run),
    ("share", share::run),
    ("hoist", hoist::run),
    ("reshapes", reshapes::run),
    ("padding", padding::run),
    ("layernorm", layer_norm::run),
    ("activations", activations::run),
    ("attention", attention::run),
    ("epilogue", epilogue::run),
    ("chains", chains::run),
    ("winograd", winograd::run),
    ("bands", bands::run),
];

/// From this pass on they serve the CPU's kernels, and are for runs that stay there.
const FIRST_FOR_CPU: usize = PASSES.len() - 2;

/// What passes may use of their session.
pub(crate) struct Context<'a> {
    pub devices: &'a Devices,
    pub pattern: &'a Pattern,
    pub variables: &'a Variables,
    pub outdated: &'a Arc<Outdated>,
}

/// Which passes run: by default all. Parses `all`, `none`, or a list such as `-attention,-chains`.
#[derive(Clone, Debug, Default)]
pub struct Passes {
    left_out: [bool; PASSES.len()],
}

impl Passes {
    /// The names of all passes, in order.
    pub fn names() -> impl Iterator<Item = &'static str> {
        PASSES.iter().map(|(name, _)| *name)
    }

    /// The passes that serve every device.
    pub(crate) fn optimise(&self, lowered: &Graph, context: &Context<'_>) -> Result<Graph> {
        self.apply(0..FIRST_FOR_CPU, lowered, context)
    }

    /// The further passes for an optimised graph that runs on the CPU alone.
    pub(crate) fn tune_for_cpu(&self, optimised: &Graph, context: &Context<'_>) -> Result<Graph> {
        self.apply(FIRST_FOR_CPU..PASSES.len(), optimised, context)
    }

    fn apply(&self, passes: Range<usize>, first: &Graph, context: &Context<'_>) -> Result<Graph> {
        let mut graph = None;
        for pass in passes.filter(|&pass| !self.left_out[pass]) {
            graph = Some(PASSES[pass].1(graph.as_ref().unwrap_or(first), context)?);
        }
        // Drops what the last pass replaced.
        rewrite(graph.as_ref().unwrap_or(first), |_, _| Ok(None))
    }
}

impl FromStr for Passes {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut passes = Self::default();
        for item in list.split(',').map(str::trim) {
            match (item, item.strip_prefix('-')) {
                ("" | "all", _) => {}
                ("none", _) => passes.left_out.fill(true),
                (_, Some(name)) => match Self::names().position(|known| known == name) {
                    Some(position) => passes.left_out[position] = true,
                    // No error, so that a setting outlives the pass that it names.
                    None => log::warn!(
                        "there is no pass '{name}' to leave out; the passes are {}",
                        Self::names().collect::<Vec<_>>().join(", ")
                    ),
                },
                _ => refuse!(
                    "'{item}' is neither 'none' nor a pass to leave out, as in '-attention'"
                ),
            }
        }
        Ok(passes)
    }
}
