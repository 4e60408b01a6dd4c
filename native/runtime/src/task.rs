//! One op bound to concrete shapes: what its rule and its kernel made of them.

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_core::op::Host;
use tenon_core::{
    DType, Device, Environment, Fact, Kernel, Launch, Op, Result, Sizes, Tensor, Text, Transaction,
    account, element_count, error,
};

use crate::devices::Devices;
use crate::lane::{Lifetime, Port};

/// A node's outputs; nearly always one.
pub(crate) type Outputs = SmallVec<[Tensor; 1]>;

/// An op ready to run on inputs of given shapes and parameters, again and again.
pub(crate) enum Task {
    /// The rule knew the outputs, or they have no elements.
    Known(Outputs),
    /// The output is the first input's storage, under this type and shape.
    Alias(DType, Sizes),
    /// A kernel fills outputs of these types and shapes.
    Launch(Launch, Vec<(DType, Sizes)>),
    /// A host op makes its own outputs, as its rule promised them.
    Host(Host, Vec<Fact>),
}

impl Task {
    /// Applies the op's rule to the inputs, and specialises its kernel if there is work to do.
    pub fn bind(op: &Op, kernel: Option<&Arc<dyn Kernel>>, inputs: &[&Tensor]) -> Result<Self> {
        let facts = concrete_facts(op, inputs);
        let facts: Vec<_> = facts.iter().collect();
        let outputs = op.infer(&facts)?;
        if let Op::Host(host) = op {
            return Ok(Self::Host(host.clone(), outputs));
        }

        // Concrete inputs leave a size unknown only by overflowing.
        let too_large = || error!(InvalidArgument, "the result is too large");
        let layout = |output: &Fact| {
            let sizes = output.shape.sizes().ok_or_else(too_large)?;
            element_count(&sizes).map(|_| (output.dtype, sizes))
        };
        let mut layouts = outputs.iter().map(layout).collect::<Result<Vec<_>>>()?;
        if let Some(known) = outputs.iter().map(|output| output.constant().cloned()).collect() {
            return Ok(Self::Known(known));
        }
        if layouts.iter().all(|(_, sizes)| sizes.contains(&0)) {
            let empty = layouts.iter().map(|(dtype, sizes)| Tensor::zeros(*dtype, sizes));
            return empty.collect::<Result<_>>().map(Self::Known);
        }
        match (op, kernel) {
            (_, Some(kernel)) => {
                Ok(Self::Launch(kernel.clone().specialize(&facts, &outputs)?, layouts))
            }
            (Op::Reshape(_) | Op::Expect(_), None) => {
                let (dtype, sizes) = layouts.remove(0);
                Ok(Self::Alias(dtype, sizes))
            }
            (_, None) => Err(too_large()),
        }
    }

    /// Computes the outputs. Only a kernel asks for the `port`.
    #[inline]
    pub fn run<'a>(
        &mut self,
        inputs: &[&Tensor],
        lifetime: Lifetime,
        port: impl FnOnce() -> Result<&'a mut Port>,
    ) -> Result<Outputs> {
        match self {
            Self::Known(outputs) => Ok(outputs.clone()),
            Self::Alias(dtype, sizes) => {
                Ok([Tensor::from_storage(*dtype, sizes, inputs[0].storage().clone())?].into())
            }
            Self::Launch(launch, layouts) => {
                let (port, mut outputs) = (port()?, Outputs::new());
                for (dtype, sizes) in layouts.iter() {
                    if *dtype == DType::String {
                        admit_copies(inputs, sizes.iter().product())?;
                    }
                    outputs.push(port.allocate(*dtype, sizes, lifetime)?);
                }
                launch(&mut *port.stream, inputs, &mut outputs)?;
                Ok(outputs)
            }
            // Only folding comes here, and with no op that looks at its environment.
            Self::Host(host, promised) => {
                let (resources, files) = &Default::default();
                let transaction = &Transaction::begin();
                let environment =
                    Environment { resources, transaction, files, fed: Default::default() };
                run_host(host, promised, inputs.iter().copied().cloned().collect(), environment)
            }
        }
    }
}

/// Runs a host op, and holds it to its rule: kernels after it rely on that.
pub(crate) fn run_host(
    host: &Host,
    promised: &[Fact],
    inputs: Vec<Tensor>,
    environment: Environment,
) -> Result<Outputs> {
    let outputs = host.run(inputs, environment)?;
    let keeps = |(output, fact): (&Tensor, &Fact)| {
        output.dtype() == fact.dtype && fact.shape.admits(output.shape())
    };
    if outputs.len() != promised.len() || !outputs.iter().zip(promised).all(keeps) {
        let promised = Vec::from_iter(promised.iter().map(Fact::to_string)).join(", ");
        return Err(error!(Internal, "the op gave {outputs:?} in place of [{promised}]"));
    }
    account::admit(outputs.iter().filter(is_text).map(footprint).sum())?;
    Ok(outputs.into())
}

/// The bytes of a tensor's elements, or of its strings' contents.
pub(crate) fn footprint(tensor: &Tensor) -> usize {
    if is_text(&tensor) {
        tensor.data::<Text>().iter().map(Text::len).sum()
    } else {
        tensor.byte_len()
    }
}

fn is_text(tensor: &&Tensor) -> bool {
    tensor.dtype() == DType::String
}

/// A kernel that repeats strings allocates each copy by itself, and could not fail halfway.
#[cold]
fn admit_copies(inputs: &[&Tensor], copies: usize) -> Result<()> {
    let texts = || inputs.iter().copied().filter(is_text);
    let given: usize = texts().map(Tensor::len).sum();
    if copies < given {
        return Ok(());
    }
    account::admit((texts().map(footprint).sum::<usize>() / given.max(1)).saturating_mul(copies))
}

/// Computes one op once, on host tensors.
pub(crate) fn evaluate(devices: &Devices, op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let facts = concrete_facts(op, inputs);
    let facts: Vec<_> = facts.iter().collect();
    let kernel = op
        .needs_kernel()
        .then(|| devices.cpu.prepare(op, &facts, &op.infer(&facts)?))
        .transpose()?;
    let mut task = Task::bind(op, kernel.as_ref(), inputs)?;
    devices.with_lane(|lane| task.run(inputs, Lifetime::Own, || lane.port(devices, Device::Cpu)))
}

/// The inputs' shapes, and the elements of those that are parameters and on the host.
pub(crate) fn concrete_facts(op: &Op, inputs: &[&Tensor]) -> Vec<Fact> {
    let fact = |(position, &input): (usize, &&Tensor)| match op.is_parameter(position, inputs.len())
        && input.device() == Device::Cpu
    {
        true => Fact::of(input.clone()),
        false => Fact::like(input),
    };
    inputs.iter().enumerate().map(fact).collect()
}
