//! Running ops one at a time, with no graph.
//!
//! Each op becomes a graph of its own, whose plan is cached by the op's attributes and the types of
//! its inputs. All of them run in one session, which holds the variables, the tables and the
//! memory pools.

mod cache;
mod value;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tenon_core::{DType, Device, PathFeed, Result, Tensor, ensure, lock, refuse, stack};
use tenon_formats::DataType;
use tenon_runtime::{Report, RunOptions};
use tenon_tensorflow::{Attr, Declaration, Function, Node, OpSpec, Operand, SingleOp};

use self::cache::{CompiledOp, OpCache};
pub use self::value::EagerValue;
use self::value::Handle;
use crate::graph::Graph;
use crate::session::Session;

/// An op with its attributes and the values of its inputs.
pub type EagerOp = OpSpec<EagerValue>;

/// Runs ops at once. Any number of threads may do so, and a clone is the same context.
#[derive(Clone)]
pub struct Eager(Arc<Context>);

struct Context {
    /// Its own graph has no nodes, only the functions that ops may call.
    session: Session,
    cache: Mutex<OpCache>,
    /// How many variables and tables have been declared.
    declarations: AtomicU64,
}

impl Eager {
    /// Takes a session of an empty graph.
    pub(crate) fn new(session: Session) -> Self {
        Self(Arc::new(Context { session, cache: Mutex::default(), declarations: 0.into() }))
    }

    /// Lets ops call a function. One of that name that is known already must be the same.
    pub fn add_function(&self, function: &Arc<Function>) -> Result<()> {
        self.functions().add_function(function)
    }

    /// Fails unless this is one of TensorFlow's ops, or one of the functions.
    pub fn check_op(&self, op: &str) -> Result<()> {
        self.functions().nodes.check_op(op)
    }

    /// Runs an op, and returns its outputs.
    ///
    /// They stay on the GPU that the op names, or else on that of an input. The program has asked
    /// for this very op, so one that uses files may use those that its inputs name.
    pub fn run(&self, op: &EagerOp, options: RunOptions) -> Result<Vec<EagerValue>> {
        if let Some(outputs) = self.outputs_without_run(op)? {
            return Ok(outputs);
        }

        let compiled = self.compile(op)?;
        let feeds = feeds_of(op);
        let paths = if compiled.calls_functions { Vec::new() } else { PathFeed::all(&feeds) };
        let options = RunOptions {
            fetch_devices: &self.fetch_devices(&compiled, &feeds),
            paths: if paths.is_empty() { options.paths } else { &paths },
            ..options
        };
        let mut results = self.0.session.run(&compiled.call, &feeds, options)?.into_iter();

        let outputs = compiled.node.output_types().iter().zip(&compiled.passed_handles);
        let outputs = outputs.map(|(&data_type, passed_handle)| match passed_handle {
            Some(position) => op.flat_inputs().nth(*position).cloned(),
            None => results.next().map(|tensor| EagerValue::declared_as(data_type, tensor)),
        });
        Ok(outputs.flatten().collect())
    }

    /// Where an op would run, and why. The report is empty if it needs no run.
    pub fn placement(&self, op: &EagerOp, options: RunOptions) -> Result<Report> {
        if self.outputs_without_run(op)?.is_some() {
            return Ok(Report { nodes: Vec::new(), copies: Vec::new() });
        }
        self.0.session.placement(&self.compile(op)?.call, &feeds_of(op), options)
    }

    /// The op as a node, which tells how long its lists of inputs and outputs are.
    pub fn node(&self, op: &OpSpec<Operand>) -> Result<Arc<Node>> {
        Ok(self.graph_of(op.op.clone(), op)?.node().clone())
    }

    /// The machine's GPU that ops know by this number, if they can use it.
    pub fn gpu(&self, number: u32) -> Option<Device> {
        self.0.session.gpu(number)
    }

    fn functions(&self) -> &Graph {
        self.0.session.graph()
    }

    fn graph_of(&self, name: String, op: &OpSpec<Operand>) -> Result<SingleOp> {
        // Finding the handles among its outputs recurses into the functions that it calls.
        let stack_bytes =
            if op.calls_functions() { stack::deep_bytes() } else { stack::BASE_BYTES };
        stack::with_room(stack_bytes, || SingleOp::new(name, op, &self.functions().nodes))
    }

    /// The outputs of the ops that compute nothing: constants, and those that declare or destroy a
    /// variable or a table.
    fn outputs_without_run(&self, op: &EagerOp) -> Result<Option<Vec<EagerValue>>> {
        let mut handles = op.flat_inputs().filter_map(EagerValue::handle).peekable();
        Ok(match op.op.as_str() {
            "Const" => Some(vec![constant(op)?]),
            "DestroyResourceOp" if handles.peek().is_some() => {
                handles.for_each(|handle| self.0.free(handle.declaration()));
                Some(Vec::new())
            }
            name if Declaration::is_possible(name) => self.declare(op)?.map(|handle| vec![handle]),
            _ => None,
        })
    }

    /// The handle of a new variable or table, if the op declares one.
    fn declare(&self, op: &EagerOp) -> Result<Option<EagerValue>> {
        let Ok(spec) = op.try_map(|input| input.tensor()?.snapshot()) else { return Ok(None) };
        let number = self.0.declarations.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}#{number}", op.op);
        let declared = stack::with_room(stack::BASE_BYTES, || Declaration::new(name, spec))?;
        Ok(declared.map(|(declaration, data_type)| {
            EagerValue::of_handle(data_type, Handle::new(declaration, &self.0))
        }))
    }

    /// The op's plan, from the cache if it is there.
    fn compile(&self, op: &EagerOp) -> Result<Arc<CompiledOp>> {
        for handle in op.flat_inputs().filter_map(EagerValue::handle) {
            let is_own = handle.belongs_to(&self.0);
            ensure!(is_own, "the variable or table belongs to another eager session");
        }
        let key = op.try_map(|input| Ok(input.operand()))?;
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&key);
        if let Some(compiled) = lock(&self.0.cache).get(hash, &key) {
            return Ok(compiled);
        }

        // A random op keeps its stream under its node's name, so each set of seeds gets another.
        let name = if op.is_stateful() { format!("{}#{hash:016x}", op.op) } else { op.op.clone() };
        let graph = self.graph_of(name, &key)?;
        let compiled = Arc::new(CompiledOp {
            node: graph.node().clone(),
            passed_handles: graph.passed_handles().to_vec(),
            calls_functions: op.calls_functions(),
            named_gpu: match Device::parse(&op.device)? {
                Some(Device::Gpu(number)) => self.gpu(number),
                _ => None,
            },
            call: self.0.session.call_of(graph.request().clone(), Arc::new(graph)),
        });

        let evicted = lock(&self.0.cache).insert(hash, key, compiled.clone());
        evicted.streams.iter().for_each(|name| self.0.session.free_state(name));
        Ok(compiled)
    }

    /// The device for each output, or none if all go to the host.
    fn fetch_devices(&self, compiled: &CompiledOp, feeds: &[Tensor]) -> Vec<Device> {
        let gpu = if compiled.node.device().is_empty() {
            feeds.iter().map(Tensor::device).find(|&device| device != Device::Cpu)
        } else {
            compiled.named_gpu
        };
        let Some(gpu) = gpu else { return Vec::new() };

        let device_of = |data_type: &DataType| match data_type.dtype() {
            Ok(DType::String | DType::Variant) | Err(_) => Device::Cpu,
            Ok(_) => gpu,
        };
        let outputs = compiled.node.output_types().iter().zip(&compiled.passed_handles);
        outputs
            .filter(|(_, passed)| passed.is_none())
            .map(|(data_type, _)| device_of(data_type))
            .collect()
    }
}

impl Context {
    /// Frees a variable or a table, and the plans that use it.
    fn free(&self, declaration: &Declaration) {
        let plans = lock(&self.cache).remove_users_of(declaration);
        drop(plans);
        self.session.free_state(declaration.state_name());
    }
}

fn feeds_of(op: &EagerOp) -> Vec<Tensor> {
    op.flat_inputs().filter_map(EagerValue::feed).cloned().collect()
}

/// The value of a `Const`.
fn constant(op: &EagerOp) -> Result<EagerValue> {
    let Some(Attr::Tensor(literal)) = op.attr("value") else {
        refuse!("a Const needs a tensor as its attribute 'value'");
    };
    let value = literal.tensor()?;
    let given = literal.data_type();
    let has_that_type = op.attr("dtype") == Some(&Attr::Type(given));
    ensure!(has_that_type, "the attribute 'dtype' of a Const must be its value's type, {given}");
    Ok(EagerValue::declared_as(given, value.snapshot()?))
}
