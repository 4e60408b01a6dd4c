//! The ops whose tensors are stored in fewer bits than float32's.

use tenon_core::op::FusedOp;
use tenon_core::{DType, Fact, Op, Result, ensure};

use super::Encoding;

/// An op on float32 that decodes its inputs as it reads them, and encodes its result.
///
/// This one op stands for all quantised and bfloat16 work. Kernels compute in float32 registers
/// whatever the encodings are, except that a product of two tensors of levels sums integers.
#[derive(Clone, Debug, PartialEq)]
pub struct Narrow {
    /// What it computes. It has one output.
    pub op: Op,
    /// One for each input.
    pub inputs: Vec<Encoding>,
    /// That of the result.
    pub output: Encoding,
    /// For a product with a residual, what happens between its bias and that residual.
    pub requantization: Option<Requantization>,
}

/// `clamp(round(y), lowest, highest) × scale + shift`.
///
/// A quantised model stores a layer's result as levels before it adds a residual. With this step in
/// its epilogue, one kernel does both, and rounds as the two would.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Requantization {
    pub lowest: f32,
    pub highest: f32,
    pub scale: f32,
    pub shift: f32,
}

impl Narrow {
    /// The op of a conversion, which changes nothing itself.
    pub(crate) const COPY: Op = Op::Cast(DType::F32);

    /// An op whose tensors have these encodings.
    pub fn new(op: impl Into<Op>, inputs: Vec<Encoding>, output: Encoding) -> Self {
        Self { op: op.into(), inputs, output, requantization: None }
    }

    /// Turns a tensor into float32.
    pub fn decode(encoding: Encoding) -> Self {
        Self::new(Self::COPY, vec![encoding], Encoding::Plain)
    }

    /// Turns float32 into another form.
    pub fn encode(encoding: Encoding) -> Self {
        Self::new(Self::COPY, vec![Encoding::Plain], encoding)
    }

    /// Any op of so many inputs in this form, in which a plain one has only plain encodings.
    pub(crate) fn of(op: &Op, input_count: usize) -> Self {
        let plain = || Self::new(op.clone(), vec![Encoding::Plain; input_count], Encoding::Plain);
        op.as_fused::<Self>().cloned().unwrap_or_else(plain)
    }

    /// The encoding that an op turns into float32, if that is all it does.
    pub(crate) fn decoded_by(op: &Op) -> Option<Encoding> {
        let narrow = op.as_fused::<Self>()?;
        (narrow.op == Self::COPY && narrow.output == Encoding::Plain).then(|| narrow.inputs[0])
    }

    /// The facts of the inputs as the op itself sees them.
    fn decoded(&self, inputs: &[&Fact]) -> Vec<Fact> {
        let decode = |(&input, &encoding): (&&Fact, &Encoding)| match encoding {
            Encoding::Plain => input.clone(),
            _ => Fact::new(DType::F32, input.shape.clone()),
        };
        inputs.iter().zip(&self.inputs).map(decode).collect()
    }
}

impl FusedOp for Narrow {
    fn name(&self) -> String {
        match (self.op == Self::COPY, self.output) {
            (true, Encoding::Plain) => "Decode".to_owned(),
            (true, _) => "Encode".to_owned(),
            (false, _) => self.op.name(),
        }
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        for (input, encoding) in inputs.iter().zip(&self.inputs) {
            let fits = *encoding == Encoding::Plain || input.dtype == encoding.dtype(DType::F32);
            ensure!(fits, "{input} is not stored as {encoding:?}");
        }
        let result = self.op.infer(&Vec::from_iter(&self.decoded(inputs)))?.remove(0);
        Ok(vec![Fact::new(self.output.dtype(result.dtype), result.shape)])
    }

    fn is_parameter(&self, input: usize, count: usize) -> bool {
        self.op.is_parameter(input, count)
    }

    fn flops(&self, inputs: &[&Fact], outputs: &[Fact]) -> f64 {
        self.op.flops(inputs, outputs)
    }
}

/// The op on float32 that an op computes, whatever its tensors' encodings.
pub(crate) fn on_floats(op: &Op) -> &Op {
    op.as_fused::<Narrow>().map_or(op, |narrow| &narrow.op)
}

/// Whether an op rounds an input over the range of its values, and so has to see all of them.
pub(crate) fn reads_dynamic_range(op: &Op) -> bool {
    let is_dynamic = |encoding: &Encoding| matches!(encoding, Encoding::DynamicRange(_));
    op.as_fused::<Narrow>().is_some_and(|narrow| narrow.inputs.iter().any(is_dynamic))
}

/// (x): a function of a tensor of 8 bits, as the table of its 256 results.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    /// The result's byte for each byte of x.
    pub table: Box<[u8; 256]>,
    /// The type of the result.
    pub dtype: DType,
}

impl FusedOp for Lookup {
    fn name(&self) -> String {
        "Lookup".to_owned()
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        ensure!(inputs[0].dtype.width() == 1, "{} has no table", inputs[0]);
        Ok(vec![Fact::new(self.dtype, inputs[0].shape.clone())])
    }

    fn is_parameter(&self, _: usize, _: usize) -> bool {
        false
    }

    fn flops(&self, _: &[&Fact], outputs: &[Fact]) -> f64 {
        outputs[0].estimated_bytes()
    }
}

/// (x): x itself, unless it has a NaN, which no level stands for. The run is then made in floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NanCheck;

impl FusedOp for NanCheck {
    fn name(&self) -> String {
        "NanCheck".to_owned()
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        Ok(vec![Fact::new(DType::F32, inputs[0].shape.clone())])
    }

    fn is_parameter(&self, _: usize, _: usize) -> bool {
        false
    }

    fn flops(&self, _: &[&Fact], _: &[Fact]) -> f64 {
        0.0
    }
}
