//! Runs one op on a back end, again and again, on the same buffers.

use std::sync::Arc;

use tenon_core::{Backend, DType, Fact, Launch, Op, Result, Stream, Tensor, element_count};

/// An op's kernel for certain shapes. Making it runs nothing.
pub(super) struct Compiled {
    backend: Arc<dyn Backend>,
    launch: Launch,
    /// For each input, whether it stays on the host.
    is_parameter: Vec<bool>,
    outputs: Vec<Fact>,
}

impl Compiled {
    /// For inputs like these. The one at the position of `weights` is a constant, as a model's are.
    pub fn new(
        backend: Arc<dyn Backend>,
        op: &Op,
        inputs: &[Tensor],
        weights: Option<usize>,
    ) -> Result<Self> {
        let positions = 0..inputs.len();
        let is_parameter =
            Vec::from_iter(positions.clone().map(|at| op.is_parameter(at, inputs.len())));
        let fact = |at: usize| match is_parameter[at] || weights == Some(at) {
            true => Fact::of(inputs[at].clone()),
            false => Fact::like(&inputs[at]),
        };
        let facts = Vec::from_iter(positions.map(fact));
        let facts = Vec::from_iter(&facts);
        let outputs = op.infer(&facts)?;
        let launch = backend.prepare(op, &facts, &outputs)?.specialize(&facts, &outputs)?;
        Ok(Self { backend, launch, is_parameter, outputs })
    }
}

/// A kernel with a stream and with buffers on its device.
pub(super) struct Runner {
    compiled: Compiled,
    stream: Box<dyn Stream>,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

impl Runner {
    /// With buffers for inputs like these, which are not uploaded yet.
    pub fn new(compiled: Compiled, like: &[Tensor]) -> Result<Self> {
        let mut stream = compiled.backend.stream()?;
        let mut inputs = Vec::new();
        for (input, &is_parameter) in like.iter().zip(&compiled.is_parameter) {
            inputs.push(match is_parameter {
                true => input.clone(),
                false => allocate(&mut *stream, input.dtype(), input.shape())?,
            });
        }
        let buffer = |output: &Fact| allocate(&mut *stream, output.dtype, &output.sizes());
        let outputs = compiled.outputs.iter().map(buffer).collect::<Result<_>>()?;
        Ok(Self { compiled, stream, inputs, outputs })
    }

    /// A whole run, from the host to the host.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.upload(inputs)?;
        self.launch()?;
        self.download()
    }

    pub fn upload(&mut self, inputs: &[Tensor]) -> Result<()> {
        for (at, input) in inputs.iter().enumerate() {
            if !self.compiled.is_parameter[at] {
                self.stream.copy(input, &mut self.inputs[at])?;
            }
        }
        Ok(())
    }

    pub fn launch(&mut self) -> Result<()> {
        let inputs = Vec::from_iter(&self.inputs);
        (self.compiled.launch)(&mut *self.stream, &inputs, &mut self.outputs)
    }

    pub fn synchronize(&mut self) -> Result<()> {
        self.stream.synchronize()
    }

    pub fn download(&mut self) -> Result<Vec<Tensor>> {
        let on_host = |output: &Tensor| Tensor::zeros(output.dtype(), output.shape());
        let mut copies = self.outputs.iter().map(on_host).collect::<Result<Vec<_>>>()?;
        self.stream.download(&Vec::from_iter(&self.outputs), &mut copies)?;
        Ok(copies)
    }
}

/// A tensor on a stream's device, with any contents.
pub(super) fn allocate(stream: &mut dyn Stream, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let storage = stream.allocate(element_count(shape)? * dtype.width())?;
    Tensor::from_storage(dtype, shape, Arc::new(storage))
}
