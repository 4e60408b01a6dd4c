//! Lowering a node with a custom op: one that the program which makes the session implements
//! itself.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Value, ensure, error};
use tenon_formats::DataType;
use tenon_host::HostKernel;

use super::{Context, Lowered};
use crate::node::NamedOutput;
use crate::{CustomKernel, CustomNode, CustomOp, CustomOutput, Node};

impl Context<'_> {
    /// Asks the op for its outputs and its kernel, and adds a host op that runs that.
    pub(super) fn lower_custom(&self, op: &dyn CustomOp) -> Result<Vec<Lowered>> {
        let inputs = self.all_inputs()?;
        let input_facts = Vec::from_iter(inputs.iter().map(|&input| self.fact(input)));
        for fact in &input_facts {
            refuse_variant(fact.dtype)?;
        }

        let (outputs, kernel) = op.bind(CustomNode {
            name: self.name(),
            op: self.node.op(),
            attrs: self.node.attributes(),
            outputs: assumed_outputs(self.node, input_facts.first())?,
            inputs: input_facts,
        })?;

        let declared = outputs.iter().map(declared_fact).collect::<Result<Vec<_>>>()?;
        let dtypes = declared.iter().map(|fact| fact.dtype).collect();
        let values = self.on_host_with(CheckedKernel { kernel, declared }, &inputs, dtypes)?;

        let values = in_node_order(self.node, &outputs, values)?;
        for (&value, &wanted) in values.iter().zip(&self.node.output_types) {
            let given = self.dtype(value);
            let fits = wanted.is_stored_as(given) || wanted == DataType::UNKNOWN;
            ensure!(fits, "its custom op declares {given} where the graph has {wanted}");
        }
        Ok(values.into_iter().map(Lowered::Value).collect())
    }
}

/// A node's outputs, as far as the graph tells.
///
/// An op without a definition has the outputs that other nodes read. If no reader tells the type
/// of one, it is taken to be the first input's.
fn assumed_outputs(node: &Node, first_input: Option<&Fact>) -> Result<Vec<CustomOutput>> {
    let output = |name: &str, data_type| {
        let data_type = match (data_type, first_input) {
            (DataType::UNKNOWN, Some(input)) => input.dtype.into(),
            _ => data_type,
        };
        CustomOutput { name: name.to_owned(), data_type, shape: Shape::UNKNOWN }
    };

    let mut outputs = Vec::new();
    if let Some(def) = &node.def {
        for arg in &def.outputs {
            let types = def.arg_types(arg, &node.attrs)?;
            outputs.extend(types.into_iter().map(|data_type| output(&arg.name, data_type)));
        }
    } else if let Some(first) = node.named_outputs.first() {
        // Inside a function, an output is read by name, as `node:result:element`. Without a
        // definition the order of several results cannot be told, so only the first that is read is
        // offered.
        for (named, &data_type) in node.named_outputs.iter().zip(&node.output_types) {
            if named.result == first.result {
                let element = output(&named.result, data_type);
                outputs.resize(outputs.len().max(named.element + 1), element.clone());
                outputs[named.element] = element;
            }
        }
    } else {
        outputs.extend(node.output_types.iter().map(|&data_type| output("", data_type)));
    }
    Ok(outputs)
}

fn declared_fact(output: &CustomOutput) -> Result<Fact> {
    ensure!(output.data_type != DataType::UNKNOWN, "its custom op must declare its outputs");
    let dtype = output.data_type.dtype()?;
    refuse_variant(dtype)?;
    Ok(Fact::new(dtype, output.shape.clone()))
}

fn refuse_variant(dtype: DType) -> Result<()> {
    ensure!(dtype != DType::Variant, "a custom op cannot take or give a variant");
    Ok(())
}

/// Puts the values of the outputs that a custom op declares into the order of the node's own. The
/// two differ only for an op without a definition inside a function, whose `named_outputs` are in
/// the order in which they were read.
fn in_node_order(node: &Node, outputs: &[CustomOutput], values: Vec<Value>) -> Result<Vec<Value>> {
    if node.named_outputs.is_empty() {
        let declared = outputs.len();
        let wanted = node.output_types.len();
        // An op without a definition may have more outputs than are read. It is also assumed to
        // have one even if none is read.
        let may_differ = !node.is_defined() && wanted <= declared.max(1);
        ensure!(
            may_differ || declared == wanted,
            "its custom op declares {declared} outputs of {wanted}"
        );
        return Ok(values);
    }

    let find = |NamedOutput { result, element }: &NamedOutput| {
        let mut list = outputs.iter().zip(&values).filter(|(output, _)| output.name == *result);
        list.nth(*element).map(|(_, &value)| value).ok_or_else(|| {
            error!(InvalidArgument, "its custom op must declare output '{result}:{element}'")
        })
    };
    node.named_outputs.iter().map(find).collect()
}

/// A supplied kernel, whose results are checked against what its op has declared.
struct CheckedKernel {
    kernel: CustomKernel,
    declared: Vec<Fact>,
}

impl HostKernel for CheckedKernel {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(self.declared.iter().map(|fact| fact.shape.clone()).collect())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let outputs = (self.kernel)(inputs)?;
        let fits = |(output, fact): (&Tensor, &Fact)| {
            output.dtype() == fact.dtype && fact.shape.admits(output.shape())
        };
        let list = |facts: &[Fact]| Vec::from_iter(facts.iter().map(Fact::to_string)).join(", ");
        ensure!(
            outputs.len() == self.declared.len() && outputs.iter().zip(&self.declared).all(fits),
            "its custom op gave ({}), but its outputs are declared as ({})",
            list(&Vec::from_iter(outputs.iter().map(Fact::like))),
            list(&self.declared)
        );
        Ok(outputs)
    }

    /// Nothing is known of what a supplied op does, so it is never folded or dropped.
    fn has_effects(&self) -> bool {
        true
    }
}
