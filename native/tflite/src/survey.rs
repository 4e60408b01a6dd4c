//! The checks that come before any node is written: that each operator has a rule, and that
//! inlining the subgraphs comes to an end.

use std::collections::{BTreeSet, HashMap};

use tenon_core::{Result, ensure, error, limit};

use crate::file::Model;
use crate::ops;

const EDGE_TPU_OPERATOR: &str = "edgetpu-custom-op";

/// Looks at all that the signatures reach.
pub fn check(model: &Model) -> Result<()> {
    let mut survey = Survey { model, extents: HashMap::new(), missing: BTreeSet::new() };
    let mut size = 0usize;
    for signature in &model.signatures {
        size = size.saturating_add(survey.visit(signature.subgraph, &mut Vec::new())?.size);
    }
    limit::NODES.check(size, "its subgraphs would expand to too many nodes")?;

    if survey.missing.is_empty() {
        return Ok(());
    }
    let advice = if survey.missing.contains(EDGE_TPU_OPERATOR) {
        "it was compiled for an Edge TPU, so load the file that the compiler was given"
    } else {
        "load the SavedModel or the Keras model that it was converted from"
    };
    let missing = Vec::from_iter(survey.missing).join(", ");
    Err(error!(Unimplemented, "Tenon lacks the TFLite operators {missing}; {advice}"))
}

struct Survey<'a> {
    model: &'a Model<'a>,
    /// Those of the subgraphs that have been visited.
    extents: HashMap<usize, Extent>,
    /// The operators that have no rule.
    missing: BTreeSet<&'a str>,
}

/// How large a subgraph is with all its calls inlined.
#[derive(Clone, Copy)]
struct Extent {
    /// Its operators, and the uses of its tensors.
    size: usize,
    /// How many levels of calls it has.
    depth: usize,
}

impl Survey<'_> {
    fn visit(&mut self, index: usize, callers: &mut Vec<usize>) -> Result<Extent> {
        ensure!(!callers.contains(&index), "its subgraph {index} calls itself");
        let known = self.extents.get(&index).copied();
        let depth = callers.len() + known.map_or(0, |extent| extent.depth);
        limit::NESTING.check(depth, "its subgraphs are nested too deeply")?;
        if let Some(extent) = known {
            return Ok(extent);
        }

        let subgraph = &self.model.subgraphs[index];
        let mut extent = Extent { size: subgraph.inputs.len() + subgraph.outputs.len(), depth: 0 };
        callers.push(index);
        for operator in &subgraph.operators {
            if ops::rule_for(operator).is_none() {
                self.missing.insert(&operator.name);
            }
            let own_size = 1 + operator.inputs.len() + operator.outputs.len();
            extent.size = extent.size.saturating_add(own_size);
            for &callee in &operator.subgraphs {
                let inner = self.visit(callee, callers)?;
                extent.size = extent.size.saturating_add(inner.size);
                extent.depth = extent.depth.max(inner.depth + 1);
            }
        }
        callers.pop();
        self.extents.insert(index, extent);
        Ok(extent)
    }
}
