//! Where each of the user's nodes runs, and why.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::{Device, Graph, Node, Op, Origin};

/// Where one of the user's nodes runs.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The node.
    pub origin: Arc<Origin>,
    /// Its device.
    pub device: Device,
    /// Why it is there, in words.
    pub reason: String,
}

/// The placement of each node that was lowered: first those that compute, then the sources.
pub(crate) fn report(lowered: &Graph, optimised: &Graph, device: Device) -> Vec<Placement> {
    let is_source = |node: &Node| matches!(node.op, Op::Input(_) | Op::Const(_));
    let mut fates = HashMap::new();
    for node in optimised.nodes() {
        for origin in &node.origins {
            let fate = fates.entry(origin.name.as_str()).or_insert(node);
            if !is_source(node) {
                *fate = node;
            }
        }
    }

    let mut listed = HashSet::new();
    let (sources, computing): (Vec<_>, Vec<_>) =
        lowered.nodes().iter().partition(|node| is_source(node));
    let origins = computing.into_iter().chain(sources).flat_map(|node| &node.origins);
    let place = |origin: &Arc<Origin>| {
        let reason = reason(origin, fates.get(origin.name.as_str()).copied());
        Placement { origin: origin.clone(), device, reason }
    };
    origins.filter(|origin| listed.insert(origin.name.as_str())).map(place).collect()
}

fn reason(origin: &Origin, fate: Option<&Node>) -> String {
    let Some(node) = fate else { return "optimised away".into() };
    match &node.op {
        Op::Input(_) => "fed from the host".into(),
        Op::Const(_) => "a constant".into(),
        _ if node.origins[0].name != origin.name => {
            format!("fused with '{}'", node.origins[0].name)
        }
        _ => "the CPU is the only device".into(),
    }
}
