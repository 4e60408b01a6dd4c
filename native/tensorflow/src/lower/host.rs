//! Host ops from two closures: one for the outputs' shapes, and one that computes.

use std::fmt;

use tenon_core::op::{Host, HostOp};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Value};

use super::Context;

/// Checks the inputs and gives a shape for each output, with unknown sizes where the data decides.
/// It sees partial facts while a graph is built, and concrete shapes before a run on new ones.
pub trait Shapes: Fn(&[&Fact]) -> Result<Vec<Shape>> + Send + Sync + 'static {}

impl<F: Fn(&[&Fact]) -> Result<Vec<Shape>> + Send + Sync + 'static> Shapes for F {}

type Run = dyn Fn(Vec<Tensor>, Environment) -> Result<Vec<Tensor>> + Send + Sync;

struct Closures {
    op: String,
    dtypes: Vec<DType>,
    shapes: Box<dyn Shapes>,
    run: Box<Run>,
    has_effects: bool,
}

impl Context<'_> {
    /// A function of the node's inputs, with the node's output types.
    pub fn host(
        &self,
        shapes: impl Shapes,
        run: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Result<Vec<Value>> {
        self.host_of(&self.all_inputs()?, self.output_dtypes()?, shapes, move |inputs| run(&inputs))
    }

    /// A function of any values, with outputs of these types. It owns the lists that die here.
    pub fn host_of(
        &self,
        inputs: &[Value],
        dtypes: Vec<DType>,
        shapes: impl Shapes,
        run: impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Result<Vec<Value>> {
        self.closures(
            inputs,
            dtypes,
            Box::new(shapes),
            Box::new(move |inputs, _| run(inputs)),
            false,
        )
    }

    /// An op that reads or changes its environment, or exists to fail. It runs in every run.
    pub fn effect(
        &self,
        inputs: &[Value],
        dtypes: Vec<DType>,
        shapes: impl Shapes,
        run: impl Fn(Vec<Tensor>, Environment) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Result<Vec<Value>> {
        self.closures(inputs, dtypes, Box::new(shapes), Box::new(run), true)
    }

    fn closures(
        &self,
        inputs: &[Value],
        dtypes: Vec<DType>,
        shapes: Box<dyn Shapes>,
        run: Box<Run>,
        has_effects: bool,
    ) -> Result<Vec<Value>> {
        let op = self.origin.op.clone();
        self.add_node(Host::new(Closures { op, dtypes, shapes, run, has_effects }), inputs)
    }
}

impl HostOp for Closures {
    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let shapes = (self.shapes)(inputs)?;
        Ok(self.dtypes.iter().zip(shapes).map(|(&dtype, shape)| Fact::new(dtype, shape)).collect())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        (self.run)(inputs, environment)
    }

    fn has_effects(&self) -> bool {
        self.has_effects
    }
}

impl fmt::Debug for Closures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.op)
    }
}
