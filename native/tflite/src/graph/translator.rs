//! The walk over a subgraph's operators. A subgraph is translated anew for each call of it.

use std::collections::HashMap;

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::ModelBuilder;
use tenon_tensorflow::expr::Expr;

use super::context::{Context, Rule, Value};
use super::quantize::{Grid, quantization_attrs};
use super::storage::Storage;
use crate::file::{Model, Operator, TensorInfo};

/// An operator's inner nodes have at most this much of its output's name in theirs.
const MAX_SCOPE_LENGTH: usize = 128;

/// Estimates of the memory that an operator's nodes take.
const BYTES_PER_OPERAND: usize = 512;
const BYTES_PER_SCALE: usize = 16;

/// Writes a model's nodes.
pub struct Translator<'a> {
    pub model: &'a Model<'a>,
    pub builder: &'a ModelBuilder,
    pub storage: Storage<'a>,
    rule_for: fn(&Operator) -> Option<Rule>,
}

/// One call of a subgraph.
pub struct Call<'a> {
    translator: &'a Translator<'a>,
    subgraph: usize,
    /// The values of the inputs and of the operators' outputs, by the indices of their tensors.
    values: HashMap<usize, Value<'a>>,
}

impl<'a> Translator<'a> {
    /// `rule_for` must have a rule for every operator that is reached.
    pub fn new(
        model: &'a Model<'a>,
        builder: &'a ModelBuilder,
        rule_for: fn(&Operator) -> Option<Rule>,
    ) -> Self {
        Self { model, builder, storage: Storage::new(model, builder), rule_for }
    }

    /// Adds a subgraph's nodes, and gives its outputs.
    pub fn inline(&'a self, subgraph: usize, arguments: Vec<Value<'a>>) -> Result<Vec<Value<'a>>> {
        let mut call = self.run(subgraph, arguments)?;
        self.model.subgraphs[subgraph].outputs.iter().map(|&index| call.value(index)).collect()
    }

    /// Adds a subgraph's nodes.
    pub fn run(&'a self, index: usize, arguments: Vec<Value<'a>>) -> Result<Call<'a>> {
        let subgraph = &self.model.subgraphs[index];
        let wanted = subgraph.inputs.len();
        let given = arguments.len();
        ensure!(given == wanted, "subgraph {index} takes {wanted} inputs, but is given {given}");

        let values = subgraph.inputs.iter().copied().zip(arguments).collect();
        let mut call = Call { translator: self, subgraph: index, values };
        for (position, operator) in subgraph.operators.iter().enumerate() {
            let scope = scope_of(operator, &subgraph.tensors);
            self.builder.scoped(&scope, || call.apply(operator)).map_err(|error| {
                error.context(format_args!("{} (operator {position})", operator.name))
            })?;
        }
        Ok(call)
    }
}

impl<'a> Call<'a> {
    /// A tensor's present value.
    pub fn value(&mut self, index: usize) -> Result<Value<'a>> {
        match self.values.get(&index) {
            Some(&value) => Ok(value),
            None => self.translator.storage.read(self.subgraph, index).map(Value::Tensor),
        }
    }

    /// About how much memory an operator's nodes take. They have copies of its tensors' scales.
    fn node_bytes(&self, operator: &Operator) -> usize {
        let tensors = &self.translator.model.subgraphs[self.subgraph].tensors;
        let bytes = |&index: &usize| {
            let scale_count = tensors[index].quantization.as_ref().map_or(0, |it| it.scales.len());
            BYTES_PER_OPERAND + scale_count * BYTES_PER_SCALE
        };
        let inputs = operator.inputs.iter().flatten();
        inputs.chain(&operator.outputs).chain(&operator.intermediates).map(bytes).sum()
    }

    fn apply(&mut self, operator: &'a Operator<'a>) -> Result<()> {
        let translator = self.translator;
        translator.storage.reserve(self.node_bytes(operator))?;
        let inputs = operator.inputs.iter().map(|input| input.map(|it| self.value(it)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let cx = Context::new(translator, self.subgraph, operator, inputs);
        let rule = (translator.rule_for)(operator).expect("the survey has found a rule");
        let results = rule.apply(&cx)?;

        let wanted = operator.outputs.len();
        let given = results.len();
        ensure!(given == wanted, "it gives {given} outputs, but the file lists {wanted}");
        for (&index, mut result) in operator.outputs.iter().zip(results) {
            if let Value::Tensor(value) = &mut result
                && !value.is_handle()
            {
                let tensor = cx.tensor(index);
                let attrs = quantization_attrs(tensor);
                let stored = as_stored(*value, tensor)?;
                *value = cx.builder.named(&tensor.node_name(), "Identity", &[stored], &attrs);
            }
            self.values.insert(index, result);
        }
        Ok(())
    }
}

/// A value in a tensor's own type. Floats are quantised if the tensor is.
pub(super) fn as_stored<'a>(value: Expr<'a>, tensor: &TensorInfo) -> Result<Expr<'a>> {
    let dtype = value.data_type().dtype();
    Ok(match (dtype, Grid::of(tensor)) {
        (Ok(DType::F32), Some(grid)) => grid.quantize(value),
        // A list of tensors, for which files have more than one type.
        (Ok(DType::Variant) | Err(_), _) => value,
        _ => value.cast(tensor.dtype()?),
    })
}

/// What the names of an operator's inner nodes start with, such as `dense/Relu/FULLY_CONNECTED`.
/// The last part keeps them from taking a later tensor's name.
fn scope_of(operator: &Operator, tensors: &[TensorInfo]) -> String {
    let Some(&output) = operator.outputs.first() else { return operator.name.clone() };
    let mut name = tensors[output].node_name();
    name.truncate(MAX_SCOPE_LENGTH);
    format!("{name}/{}", operator.name)
}
