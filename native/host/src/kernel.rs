//! The two kinds of host kernel, and how either becomes an op of a lowered graph.
//!
//! A `Fact` is what is known of a tensor before a run: its type, its shape and perhaps its
//! elements. The `Environment` is a run's access to files and to the session's state, such as
//! lookup tables.

use std::fmt;

use tenon_core::op::{Host, HostOp};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, error};

/// A computation on host tensors.
pub trait HostKernel: Send + Sync + 'static {
    /// Checks the inputs and gives a shape for each output, with unknown sizes where the data
    /// decides. It sees partial facts while a graph is built, and concrete shapes before a run on
    /// new ones.
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>>;

    /// Computes the outputs, from inputs whose shapes have passed [`Self::shapes`].
    ///
    /// The inputs are passed by value, so that one which no later op reads, such as a list of
    /// tensors, has no other owner and can be changed in place. Only a kernel that [has
    /// effects](Self::has_effects) may use more of the environment than its workers.
    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>>;

    /// Whether it reads or changes its environment, or exists to fail. If so it runs in every run,
    /// and is never folded into a constant.
    fn has_effects(&self) -> bool {
        false
    }

    /// For a kernel on a list, the one for a list that holds float32 in place of 16-bit floats.
    fn widened(&self) -> Option<Box<dyn HostKernel>> {
        None
    }
}

/// A computation with one output, which is allocated for it.
pub trait FillKernel: Send + Sync + 'static {
    /// Checks the inputs and gives the output's shape. In a run it sees every input as a constant,
    /// so all checks of sizes and parameters belong here.
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape>;

    /// Writes the output, which starts as zeros. It is not called for an output with no elements.
    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()>;
}

/// A [`FillKernel`] as a [`HostKernel`].
pub struct Filling {
    /// What computes the output.
    pub kernel: Box<dyn FillKernel>,
    /// The output's type.
    pub dtype: DType,
}

impl HostKernel for Filling {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![self.kernel.shape(inputs)?])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let constants = Vec::from_iter(inputs.iter().cloned().map(Fact::of));
        let shape = self.kernel.shape(&Vec::from_iter(&constants))?;
        // Constants leave a size unknown only by overflowing.
        let sizes =
            shape.sizes().ok_or_else(|| error!(InvalidArgument, "the result is too large"))?;
        let mut output = Tensor::zeros(self.dtype, &sizes)?;
        if !output.is_empty() {
            self.kernel.fill(&inputs, &mut output)?;
        }
        Ok(vec![output])
    }
}

/// An op that runs a kernel, and whose outputs have these types. Profiles show it by its `name`.
pub fn op(name: &str, kernel: Box<dyn HostKernel>, output_dtypes: Vec<DType>) -> Host {
    Host::new(KernelOp { name: name.to_owned(), kernel, output_dtypes })
}

struct KernelOp {
    name: String,
    kernel: Box<dyn HostKernel>,
    output_dtypes: Vec<DType>,
}

impl HostOp for KernelOp {
    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let outputs = self.output_dtypes.iter().zip(self.kernel.shapes(inputs)?);
        Ok(outputs.map(|(&dtype, shape)| Fact::new(dtype, shape)).collect())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        self.kernel.run(inputs, environment)
    }

    fn has_effects(&self) -> bool {
        self.kernel.has_effects()
    }

    fn widened(&self) -> Option<Host> {
        let output_dtypes = self.output_dtypes.iter().map(|dtype| dtype.widened()).collect();
        Some(op(&self.name, self.kernel.widened()?, output_dtypes))
    }
}

impl fmt::Debug for KernelOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
