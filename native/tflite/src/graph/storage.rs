//! The nodes that hold a model's constants, its state and its tables. Each is declared at its first
//! use, and is shared by all calls and signatures.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

use tenon_core::{DType, Dim, Result, Shape, Tensor, ensure, error, limit};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::{ModelBuilder, Weight};

use crate::file::{Model, Operator, TensorInfo};

/// Sparse tensors, state, tensors that share a buffer, and nodes take more memory than they have
/// bytes in the file. Together they may take this many times the file's size, plus [`SPARE_BYTES`].
const MAX_GROWTH: usize = 256;
const SPARE_BYTES: usize = 64 << 20;

/// A subgraph's index, and that of one of its tensors.
type TensorId = (usize, usize);
/// Where a dense constant's bytes are, and its type and sizes.
type DataKey = (Range<*const u8>, &'static str, Vec<usize>);
/// A resource variable's container and name.
type VariableKey = (String, String);

pub struct Storage<'a> {
    model: &'a Model<'a>,
    builder: &'a ModelBuilder,
    constants: RefCell<HashMap<TensorId, Expr<'a>>>,
    decoded: RefCell<HashMap<DataKey, Tensor>>,
    /// The handles of the tensors that are variables.
    states: RefCell<HashMap<TensorId, Expr<'a>>>,
    /// For each state of a sequence of open length, the handle of the last length.
    lengths: RefCell<HashMap<TensorId, Expr<'a>>>,
    /// The handles of the resource variables.
    variables: RefCell<HashMap<VariableKey, Expr<'a>>>,
    /// A shape that admits all values of each resource variable. It is found at the first use of one.
    variable_shapes: RefCell<Option<HashMap<VariableKey, Shape>>>,
    /// The subgraphs that loading runs, and whether one of them is being translated.
    initializers: RefCell<HashSet<usize>>,
    is_initializing: Cell<bool>,
    /// The memory that all tensors and nodes so far take.
    used_bytes: Cell<usize>,
}

impl<'a> Storage<'a> {
    pub fn new(model: &'a Model<'a>, builder: &'a ModelBuilder) -> Self {
        Self {
            model,
            builder,
            constants: RefCell::default(),
            decoded: RefCell::default(),
            states: RefCell::default(),
            lengths: RefCell::default(),
            variables: RefCell::default(),
            variable_shapes: RefCell::default(),
            initializers: RefCell::default(),
            is_initializing: Cell::new(false),
            used_bytes: Cell::new(0),
        }
    }

    /// The value of a tensor that no operator has written: a constant, or the present state.
    pub fn read(&self, subgraph: usize, index: usize) -> Result<Expr<'a>> {
        let tensor = &self.model.subgraphs[subgraph].tensors[index];
        let id = (subgraph, index);
        let value = if tensor.is_variable {
            cached(&self.states, id, || self.declare_state(tensor)).map(read_variable)
        } else {
            cached(&self.constants, id, || self.declare_constant(tensor))
        };
        value.map_err(|error| error.context(format_args!("tensor '{}'", tensor.name)))
    }

    /// The handle of a tensor that has been read as state. One that is fed or computed has none.
    pub fn state(&self, subgraph: usize, index: usize) -> Option<Expr<'a>> {
        self.states.borrow().get(&(subgraph, index)).copied()
    }

    /// The handle of an int32 for the length of the sequence that a state was last computed from.
    pub fn sequence_length(&self, subgraph: usize, index: usize) -> Option<Expr<'a>> {
        let state_name = self.state(subgraph, index)?.node_name()?;
        let declare = || {
            let name = format!("{state_name}/sequence_length");
            let value = Tensor::scalar(0i32);
            self.builder.variable(Weight { name, value, is_trainable: false, quantization: None })
        };
        Some(*self.lengths.borrow_mut().entry((subgraph, index)).or_insert_with(declare))
    }

    /// The handle of the variable that a `VAR_HANDLE` names. That operator says nothing of the
    /// values, so `content` is a tensor that is read from the variable or written to it.
    pub fn variable(&self, handle: &Operator, content: &TensorInfo) -> Result<Expr<'a>> {
        let key = variable_key(handle)?;
        cached(&self.variables, key.clone(), || {
            let mut shapes = self.variable_shapes.borrow_mut();
            let shapes = match &mut *shapes {
                Some(shapes) => shapes,
                unknown => unknown.insert(variable_shapes(self.model)?),
            };
            let shape = shapes.get(&key).map_or(content.shape.clone(), |it| widen(it, content));
            let name = TensorInfo::valid_node_name(&key.1);
            let weight = Weight { name, ..state_weight(content, self.zeros(content)?) };
            Ok(self.builder.variable_of_shape(weight, shape))
        })
    }

    /// Has `write` add the effects of a subgraph that loading runs, unless that was done before.
    pub fn initialize(&self, subgraph: usize, write: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.initializers.borrow_mut().insert(subgraph) {
            return Ok(());
        }
        let was_initializing = self.is_initializing.replace(true);
        let result = self.builder.initialize(write);
        self.is_initializing.set(was_initializing);
        result
    }

    fn declare_constant(&self, tensor: &TensorInfo) -> Result<Expr<'a>> {
        ensure!(tensor.is_constant(), "it is read before anything gives it a value");
        self.reserve(tensor.decoded_bytes()?)?;
        let value = self.decode(tensor)?;

        // Scalars are the numbers of formulas, such as an epsilon. What loading alone reads is a
        // variable's first value or a table's entries.
        let is_float = value.dtype().is_float();
        let is_real = is_float || tensor.quantization.is_some() || tensor.blocks.is_some();
        if is_real && !tensor.sizes.is_empty() && !self.is_initializing.get() {
            let weight = Weight { is_trainable: is_float, ..state_weight(tensor, value) };
            return Ok(self.builder.weight(weight));
        }
        let attrs = [("dtype", value.dtype().into()), ("value", value.into())];
        Ok(self.builder.in_graph(|| self.builder.named(&tensor.node_name(), "Const", &[], &attrs)))
    }

    /// Tensors that share a buffer share their memory too. Each signature has tensors of its own, so
    /// this saves a copy of all weights for each.
    fn decode(&self, tensor: &TensorInfo) -> Result<Tensor> {
        if tensor.is_sparse() {
            return tensor.decode();
        }
        let key = (tensor.data.as_ptr_range(), tensor.type_name, tensor.sizes.clone());
        cached(&self.decoded, key, || tensor.decode())
    }

    fn declare_state(&self, tensor: &TensorInfo) -> Result<Expr<'a>> {
        // Its first axis is the batch, which follows the input's if that is open.
        let mut dims = Vec::from_iter(tensor.sizes.iter().map(|&size| Dim::from(size)));
        if let Some(batch) = dims.first_mut() {
            *batch = Dim::UNKNOWN;
        }
        let weight = state_weight(tensor, self.zeros(tensor)?);
        Ok(self.builder.variable_of_shape(weight, dims.into_iter().collect()))
    }

    /// The first value of a variable. LiteRT fills an int8 one with its zero point.
    fn zeros(&self, tensor: &TensorInfo) -> Result<Tensor> {
        self.reserve(tensor.decoded_bytes()?)?;
        let mut zeros = Tensor::zeros(tensor.dtype()?, &tensor.sizes)?;
        if let (DType::I8, Some(quantization)) = (zeros.dtype(), &tensor.quantization) {
            zeros.bytes_mut().fill(quantization.zero_points[0] as u8);
        }
        Ok(zeros)
    }

    /// Counts memory that the model is about to take.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let used = self.used_bytes.get().saturating_add(bytes);
        self.used_bytes.set(used);
        let file_size = self.model.file_size;
        if used > file_size * MAX_GROWTH + SPARE_BYTES {
            let cause = format!("its tensors and nodes would take {used} bytes");
            return Err(error!(ResourceExhausted, "{cause}, far more than the file's {file_size}"));
        }
        limit::FILE_BYTES.check(used, "its tensors are too large")
    }
}

/// A variable's present value.
pub fn read_variable(handle: Expr) -> Expr {
    handle.builder.effect("ReadVariableOp", &[handle], &[("dtype", handle.dtype().into())])
}

pub fn write_variable<'a>(handle: Expr<'a>, value: Expr<'a>) {
    handle.builder.effect("AssignVariableOp", &[handle, value], &[]);
}

fn cached<K: Eq + Hash, V: Clone>(
    cache: &RefCell<HashMap<K, V>>,
    key: K,
    make: impl FnOnce() -> Result<V>,
) -> Result<V> {
    if let Some(value) = cache.borrow().get(&key) {
        return Ok(value.clone());
    }
    let value = make()?;
    cache.borrow_mut().insert(key, value.clone());
    Ok(value)
}

/// A variable for a tensor, which fine-tuning leaves alone.
fn state_weight(tensor: &TensorInfo, value: Tensor) -> Weight {
    let quantization = tensor.quantization.clone();
    Weight { name: tensor.node_name(), value, is_trainable: false, quantization }
}

fn variable_key(handle: &Operator) -> Result<VariableKey> {
    Ok((handle.options.text("container")?, handle.options.text("shared_name")?))
}

/// For each variable, a shape that admits all that is read or written beside its `VAR_HANDLE`.
fn variable_shapes(model: &Model) -> Result<HashMap<VariableKey, Shape>> {
    let mut shapes = HashMap::new();
    for subgraph in &model.subgraphs {
        let mut handles = HashMap::new();
        for operator in &subgraph.operators {
            match (operator.name.as_str(), &operator.inputs[..], &operator.outputs[..]) {
                ("VAR_HANDLE", _, &[handle]) => _ = handles.insert(handle, operator),
                ("READ_VARIABLE", &[Some(handle)], &[content])
                | ("ASSIGN_VARIABLE", &[Some(handle), Some(content)], _) => {
                    let Some(handle) = handles.get(&handle) else { continue };
                    let content = &subgraph.tensors[content];
                    let shape =
                        shapes.entry(variable_key(handle)?).or_insert(content.shape.clone());
                    *shape = widen(shape, content);
                }
                _ => {}
            }
        }
    }
    Ok(shapes)
}

/// What a shape has in common with a tensor's.
fn widen(shape: &Shape, tensor: &TensorInfo) -> Shape {
    match (shape.dims(), tensor.shape.dims()) {
        (Some(dims), Some(others)) if dims.len() == others.len() => {
            let common = |(&a, &b): (&Dim, &Dim)| if a == b { a } else { Dim::UNKNOWN };
            dims.iter().zip(others).map(common).collect()
        }
        _ => Shape::UNKNOWN,
    }
}
