//! The model's inputs and outputs.

use std::collections::{HashMap, HashSet};

use tenon_core::{Result, Shape, ensure, error};
use tenon_tensorflow::expr::Expr;

use crate::file::Signature;
use crate::graph::{Translator, Value, quantization_attrs};

/// Translates each signature's subgraph.
pub fn add_all<'a>(translator: &'a Translator<'a>) -> Result<()> {
    let model = translator.model;
    // In a file from before ranks were stated, a tensor with no sizes is a scalar.
    let states_ranks = model.subgraphs.iter().flat_map(|it| &it.tensors).any(|it| it.has_rank);

    let mut names = HashSet::new();
    for signature in &model.signatures {
        ensure!(names.insert(&signature.name), "it has two signatures '{}'", signature.name);
        add(translator, signature, states_ranks)?;
    }
    Ok(())
}

fn add<'a>(
    translator: &'a Translator<'a>,
    signature: &Signature,
    states_ranks: bool,
) -> Result<()> {
    let builder = translator.builder;
    let subgraph = &translator.model.subgraphs[signature.subgraph];
    let mut placeholders = HashMap::new();
    for &index in &subgraph.inputs {
        let tensor = &subgraph.tensors[index];
        let is_unranked = states_ranks && !tensor.has_rank && tensor.sizes.is_empty();
        let shape = if is_unranked { Shape::UNKNOWN } else { tensor.shape.clone() };
        let dtype = tensor.dtype()?;
        placeholders.entry(index).or_insert_with(|| {
            builder.input(&tensor.node_name(), dtype, shape, &quantization_attrs(tensor))
        });
    }

    let arguments = subgraph.inputs.iter().map(|index| Value::Tensor(placeholders[index]));
    let mut call = translator.run(signature.subgraph, arguments.collect())?;
    let inputs = keyed(&signature.inputs, |index| {
        let stray =
            || error!(InvalidArgument, "a signature feeds tensor {index}, which is no input");
        placeholders.get(&index).copied().ok_or_else(stray)
    })?;
    let outputs = keyed(&signature.outputs, |index| call.value(index)?.tensor())?;
    builder.signature(&signature.name, &inputs, &outputs)
}

/// The value for each key. Tensors need not have names of their own, so a key that is taken gets
/// its tensor's index after it.
fn keyed<'a>(
    entries: &[(String, usize)],
    mut value_of: impl FnMut(usize) -> Result<Expr<'a>>,
) -> Result<Vec<(String, Expr<'a>)>> {
    let mut keys = HashSet::new();
    let mut values = Vec::new();
    for (key, index) in entries {
        let key = if keys.contains(key) { format!("{key}_{index}") } else { key.clone() };
        ensure!(keys.insert(key.clone()), "a signature has the key '{key}' twice");
        values.push((key, value_of(*index)?));
    }
    Ok(values)
}
