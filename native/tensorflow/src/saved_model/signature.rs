//! The ways to call a model: its signatures, with composite entries taken apart into dense ones.
//!
//! A *composite* entry, such as a sparse or a ragged tensor, consists of several dense tensors,
//! which are its *components*.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use tenon_core::{Dim, Endpoint, Error, ErrorKind, Port, Request, Shape, error};
use tenon_formats::DataType;
use tenon_formats::proto::{CompositeTensor, CooSparse, SignatureDef, TensorInfo};

use super::Quantization;
use crate::Graph;
use crate::node::split_output_name;

// Values of `TypeSpecProto.TypeSpecClass`.
const SPARSE_TENSOR: i32 = 1;
const RAGGED_TENSOR: i32 = 3;

/// The dense tensors of a sparse one, in the order that TensorFlow lists them.
const SPARSE_COMPONENTS: [&str; 3] = ["indices", "values", "dense_shape"];

/// A way to call a model. Each component of a sparse or ragged entry is an entry of its own, named
/// as in `words/values`.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Such as `serving_default`.
    pub name: String,
    /// Such as `tensorflow/serving/predict`.
    pub method: String,
    /// What it takes, by name.
    pub inputs: Vec<SignatureTensor>,
    /// What it gives, by name.
    pub outputs: Vec<SignatureTensor>,
}

/// An input or an output of a [`Signature`], or a weight.
#[derive(Clone, Debug)]
pub struct SignatureTensor {
    /// Its name in the signature, or that of the variable.
    pub name: String,
    /// Where it is in the graph.
    pub endpoint: Endpoint,
    /// Its type.
    pub data_type: DataType,
    /// Its shape, as it is declared.
    pub shape: Shape,
    /// Whether it is a part of a sparse, ragged or other composite entry.
    pub is_component: bool,
    /// What its integers stand for, if it is quantised.
    pub quantization: Option<Quantization>,
}

impl Signature {
    pub(super) fn new(name: &str, def: &SignatureDef, graph: &Graph) -> Self {
        let inputs = def.inputs.iter().map(|entry| (&entry.key, &entry.value));
        let outputs = def.outputs.iter().map(|entry| (&entry.key, &entry.value));
        Self {
            name: name.to_owned(),
            method: def.method_name.clone(),
            inputs: tensors(inputs, graph),
            outputs: tensors(outputs, graph),
        }
    }

    /// Restates the error of a request in this signature's terms. If it concerns an input or an
    /// output, it names that key in place of the node.
    #[cold]
    pub fn blame(&self, error: Error, request: &Request, graph: &Graph) -> Error {
        let (inputs, outputs) = (("input", &self.inputs), ("output", &self.outputs));
        // A run may also feed an output, or fetch an input.
        let at_key = |error: Error, sides: [(&str, &Vec<SignatureTensor>); 2], at| match sides
            .iter()
            .find_map(|(role, tensors)| Some((role, find(tensors, at)?)))
        {
            Some((role, tensor)) => error.at(format_args!("{role} '{}'", tensor.name)),
            None => error,
        };
        let error = match error.port() {
            Some(Port::Feed(position)) => {
                at_key(error, [inputs, outputs], request.feeds.get(position))
            }
            Some(Port::Fetch(position)) => {
                at_key(error, [outputs, inputs], request.fetches.get(position))
            }
            None if error.kind() == ErrorKind::InvalidArgument => {
                self.unfed_input(request, graph).unwrap_or(error)
            }
            None => error,
        };
        error.inside(format_args!("signature '{}'", self.name))
    }

    /// The error for an input that a request needs and does not feed, if there is one.
    fn unfed_input(&self, request: &Request, graph: &Graph) -> Option<Error> {
        let mut unfed = self.inputs.iter().filter(|input| !request.feeds.contains(&input.endpoint));
        // A call of the whole signature feeds all, and is spared the search through the graph.
        unfed.clone().next()?;
        let needed = graph.unfed_placeholders(request).ok()?;
        let SignatureTensor { name, data_type, shape, .. } =
            unfed.find(|input| needed.contains(&input.endpoint.node))?;
        let error = error!(InvalidArgument, "it must be fed a tensor of {data_type}{shape}");
        Some(error.at(format_args!("input '{name}'")))
    }
}

fn find<'a>(tensors: &'a [SignatureTensor], at: Option<&Endpoint>) -> Option<&'a SignatureTensor> {
    tensors.iter().find(|tensor| Some(&tensor.endpoint) == at)
}

/// A signature's inputs or its outputs, sorted by key. One that the graph lacks is left out.
fn tensors<'a>(
    entries: impl Iterator<Item = (&'a String, &'a Option<TensorInfo>)>,
    graph: &Graph,
) -> Vec<SignatureTensor> {
    let entries = entries.filter_map(|(key, info)| Some((key.clone(), info.clone()?)));
    // Only a dense entry names an output of the graph directly.
    let is_dense = |(_, info): &(String, TensorInfo)| info.name.is_some();
    let (mut dense, composite): (BTreeMap<_, _>, BTreeMap<_, _>) = entries.partition(is_dense);

    let mut component_keys = BTreeSet::new();
    for (key, info) in composite {
        for (name, component) in components(&info).unwrap_or_default() {
            let mut key = format!("{key}/{name}");
            // A dense entry keeps the key that the model gave it.
            while dense.contains_key(&key) {
                key.push('_');
            }
            component_keys.insert(key.clone());
            dense.insert(key, component);
        }
    }

    let find_in_graph = |(key, info): (String, TensorInfo)| {
        let (node_name, index) = split_output_name(info.name.as_deref()?);
        let node = graph.id(node_name)?;
        Some(SignatureTensor {
            endpoint: Endpoint { node, index },
            data_type: graph.node(node).ok()?.output_type(index).ok()?,
            shape: shape_of(&info),
            is_component: component_keys.contains(&key),
            quantization: quantization_of(graph, node),
            name: key,
        })
    };
    dense.into_iter().filter_map(find_in_graph).collect()
}

/// The quantisation that a node states, or else the node whose value it passes on.
fn quantization_of(graph: &Graph, id: u32) -> Option<Quantization> {
    let node = graph.node(id).ok()?;
    Quantization::of(&node).or_else(|| {
        let input = node.inputs.first().filter(|_| node.op() == "Identity")?;
        Quantization::of(&*graph.node(input.node).ok()?)
    })
}

/// The dense tensors that an entry is made of, each with its name. It is `None` if the entry is
/// malformed.
fn components(info: &TensorInfo) -> Option<Vec<(String, TensorInfo)>> {
    let named = |class: i32, components: Vec<TensorInfo>| {
        (0..).map(|position| component_name(class, position)).zip(components).collect()
    };
    if let Some(sparse) = &info.coo_sparse {
        let sparse = CooSparse::decode(&sparse[..]).ok()?;
        return Some(named(SPARSE_TENSOR, sparse_components(sparse, &shape_of(info))));
    }
    let composite = CompositeTensor::decode(info.composite_tensor.as_deref()?).ok()?;
    Some(named(composite.type_spec.unwrap_or_default().type_spec_class, composite.components))
}

/// The name of the component at this position of a composite tensor of this `TypeSpecClass`.
fn component_name(class: i32, position: usize) -> String {
    match (class, position) {
        (SPARSE_TENSOR, 0..=2) => SPARSE_COMPONENTS[position].to_owned(),
        (RAGGED_TENSOR, 0) => "values".to_owned(),
        (RAGGED_TENSOR, _) => format!("row_splits_{}", position - 1),
        _ => position.to_string(),
    }
}

/// The components of a sparse tensor. Their shapes are not stored, but follow from its rank.
fn sparse_components(sparse: CooSparse, whole: &Shape) -> Vec<TensorInfo> {
    let rank = whole.rank().map_or(Dim::UNKNOWN, Dim::from);
    let component = |name, dims: &[Dim]| TensorInfo {
        name: Some(name),
        tensor_shape: Some((&dims.iter().copied().collect::<Shape>()).into()),
        ..TensorInfo::default()
    };
    vec![
        component(sparse.indices_tensor_name, &[Dim::UNKNOWN, rank]),
        component(sparse.values_tensor_name, &[Dim::UNKNOWN]),
        component(sparse.dense_shape_tensor_name, &[rank]),
    ]
}

fn shape_of(info: &TensorInfo) -> Shape {
    info.tensor_shape.as_ref().map_or(Shape::UNKNOWN, Shape::from)
}
