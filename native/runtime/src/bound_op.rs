//! An op that is bound to concrete shapes: its shape rule has checked the inputs and given the
//! outputs' shapes, and its kernel is specialised for them.
//!
//! A *parameter* is an input whose elements the shape rule reads, such as an axis. A *host op* is a
//! rare op that runs on the CPU outside any back end.

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_core::op::Host;
use tenon_core::{
    CallerAlone, DType, Device, Environment, Fact, FedPaths, FileAccess, Kernel, Launch, Op,
    Resources, Result, Sizes, Tensor, Text, Transaction, account, element_count, error,
};

use crate::devices::{DeviceStream, Devices, Lifetime, Tensors};

/// A node's outputs. There is nearly always just one.
pub(crate) type Outputs = Tensors;

/// References to a node's inputs.
pub(crate) type Inputs<'a> = SmallVec<[&'a Tensor; 8]>;

/// The type and shape of a tensor that is yet to be allocated.
pub(crate) struct Layout {
    pub dtype: DType,
    pub sizes: Sizes,
}

impl Layout {
    fn of(output: &Fact) -> Result<Self> {
        let sizes = output.shape.sizes().ok_or_else(too_large)?;
        element_count(&sizes)?;
        Ok(Self { dtype: output.dtype, sizes })
    }
}

/// Concrete inputs leave a size unknown only by overflowing.
fn too_large() -> tenon_core::Error {
    error!(InvalidArgument, "the result is too large")
}

/// An op that is ready to run any number of times, on inputs of the same shapes and parameters.
pub(crate) enum BoundOp {
    /// The shape rule knew the outputs, or they have no elements.
    Constant(Outputs),
    /// The output is the first input's memory, seen in this layout.
    Alias(Layout),
    /// A back end's kernel fills outputs that are allocated for it.
    Kernel { launch: Launch, outputs: Vec<Layout> },
    /// A host op allocates its own outputs, which must fit what its rule has promised.
    Host { op: Host, promised: Vec<Fact> },
}

impl BoundOp {
    /// Applies the op's rule to the inputs, and specialises its kernel if there is work to do.
    pub fn bind(op: &Op, kernel: Option<&Arc<dyn Kernel>>, inputs: &[&Tensor]) -> Result<Self> {
        let input_facts = concrete_facts(op, inputs)?;
        let input_facts = Vec::from_iter(&input_facts);
        let outputs = op.infer(&input_facts)?;
        if let Op::Host(host) = op {
            return Ok(Self::Host { op: host.clone(), promised: outputs });
        }

        let mut layouts = outputs.iter().map(Layout::of).collect::<Result<Vec<_>>>()?;
        if let Some(constants) = outputs.iter().map(|output| output.constant().cloned()).collect() {
            return Ok(Self::Constant(constants));
        }
        // Variants have no zeros, even to make an empty tensor of.
        let is_empty =
            |layout: &Layout| layout.sizes.contains(&0) && layout.dtype != DType::Variant;
        if layouts.iter().all(is_empty) {
            let empty = layouts.iter().map(|layout| Tensor::zeros(layout.dtype, &layout.sizes));
            return Ok(Self::Constant(empty.collect::<Result<_>>()?));
        }
        if let Some(kernel) = kernel {
            let launch = kernel.clone().specialize(&input_facts, &outputs)?;
            return Ok(Self::Kernel { launch, outputs: layouts });
        }
        match op {
            Op::Reshape(_) | Op::Expect(_) => Ok(Self::Alias(layouts.remove(0))),
            // The other ops without a kernel give sizes, which are constant unless they overflow.
            _ => Err(too_large()),
        }
    }

    /// Computes the outputs. Only a kernel asks for the `stream`. `lifetime` says whether its
    /// outputs may use pooled buffers, or have to outlive the run.
    #[inline]
    pub fn run<'a>(
        &mut self,
        inputs: &[&Tensor],
        lifetime: Lifetime,
        stream: impl FnOnce() -> Result<&'a mut DeviceStream>,
    ) -> Result<Outputs> {
        match self {
            Self::Constant(outputs) => Ok(outputs.clone()),
            Self::Alias(Layout { dtype, sizes }) => {
                let storage = inputs[0].storage().clone();
                Ok([Tensor::from_storage(*dtype, sizes, storage)?].into())
            }
            Self::Kernel { launch, outputs: layouts } => {
                let device_stream = stream()?;
                let mut outputs = Outputs::new();
                for Layout { dtype, sizes } in layouts.iter() {
                    if *dtype == DType::String {
                        admit_string_copies(inputs, sizes.iter().product())?;
                    }
                    outputs.push(device_stream.allocate(*dtype, sizes, lifetime)?);
                }
                launch(&mut *device_stream.stream, inputs, &mut outputs)?;
                Ok(outputs)
            }
            // The executor calls `run_host` itself. Only constant folding comes here, and it folds
            // no op that looks at its environment.
            Self::Host { op, promised } => {
                let empty_environment = Environment {
                    resources: &Resources::default(),
                    transaction: &Transaction::begin(),
                    files: &FileAccess::default(),
                    fed: FedPaths::default(),
                    workers: &CallerAlone,
                };
                let inputs = inputs.iter().copied().cloned().collect();
                run_host(op, promised, inputs, empty_environment)
            }
        }
    }
}

/// Runs a host op, and checks that its outputs fit its rule, since later kernels rely on that.
pub(crate) fn run_host(
    op: &Host,
    promised: &[Fact],
    mut inputs: Vec<Tensor>,
    environment: Environment,
) -> Result<Outputs> {
    // A resource or a variant may keep an input beyond the run.
    if op.has_effects() || promised.iter().any(|output| output.dtype == DType::Variant) {
        for input in inputs.iter_mut().filter(|input| input.is_writable()) {
            *input = input.snapshot()?;
        }
    }

    let outputs = op.run(inputs, environment)?;

    let fits = |(output, fact): (&Tensor, &Fact)| {
        output.dtype() == fact.dtype && fact.shape.admits(output.shape())
    };
    if outputs.len() != promised.len() || !outputs.iter().zip(promised).all(fits) {
        let promised = Vec::from_iter(promised.iter().map(Fact::to_string)).join(", ");
        return Err(error!(Internal, "the op gave {outputs:?} in place of [{promised}]"));
    }

    // Strings are allocated one by one, outside the session's account.
    let strings = outputs.iter().filter(|output| output.dtype() == DType::String);
    account::admit(strings.map(content_bytes).sum())?;
    Ok(outputs.into())
}

/// The bytes of a tensor's elements, or of its strings' contents.
pub(crate) fn content_bytes(tensor: &Tensor) -> usize {
    match tensor.dtype() {
        DType::String => tensor.data::<Text>().iter().map(Text::len).sum(),
        _ => tensor.byte_len(),
    }
}

/// Refuses a result of so many strings if they would not fit in the session's memory limit.
///
/// A kernel that repeats strings, such as that of `Tile`, allocates each copy by itself and cannot
/// fail halfway. So the size is estimated beforehand, from the mean length of the inputs' strings.
#[cold]
fn admit_string_copies(inputs: &[&Tensor], copies: usize) -> Result<()> {
    let string_inputs = || inputs.iter().copied().filter(|input| input.dtype() == DType::String);
    let originals: usize = string_inputs().map(Tensor::len).sum();
    if copies < originals {
        return Ok(());
    }
    let mean_length = string_inputs().map(content_bytes).sum::<usize>() / originals.max(1);
    account::admit(mean_length.saturating_mul(copies))
}

/// Computes one op once, on host tensors.
pub(crate) fn evaluate(devices: &Devices, op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let kernel = if op.needs_kernel() {
        let facts = concrete_facts(op, inputs)?;
        let facts = Vec::from_iter(&facts);
        Some(devices.cpu.prepare(op, &facts, &op.infer(&facts)?)?)
    } else {
        None
    };
    let mut bound = BoundOp::bind(op, kernel.as_ref(), inputs)?;
    devices.with_streams(|streams| {
        bound.run(inputs, Lifetime::Unbounded, || streams.on(devices, Device::Cpu))
    })
}

/// The inputs' shapes, with the elements of those that are parameters and lie on the host.
pub(crate) fn concrete_facts(op: &Op, inputs: &[&Tensor]) -> Result<Vec<Fact>> {
    let describe = |(position, &input): (usize, &&Tensor)| {
        if op.is_parameter(position, inputs.len()) && input.device() == Device::Cpu {
            // A bound op may keep these elements for later runs.
            Ok(Fact::of(input.snapshot()?))
        } else {
            Ok(Fact::like(input))
        }
    };
    inputs.iter().enumerate().map(describe).collect()
}
