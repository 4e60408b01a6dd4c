//! Runs an op on a GPU and on the CPU, and compares the results.

use std::sync::Arc;

use tenon_core::DType::{self, *};
use tenon_core::{Fact, GpuOptions, Op, Result, Tensor};
use tenon_cpu::{CpuBackend, CpuOptions};

use crate::support::{Caller, address, on_any_gpu, open};

pub const FLOATS: [DType; 4] = [F32, F64, F16, BF16];
pub const REALS: [DType; 12] = [F32, F64, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64];

/// Seeded inputs, and the back ends to try them on.
pub struct Trial {
    state: u64,
    gpu: Caller,
    /// Whether the GPU's inputs are adopted, and aligned only to their elements.
    is_misaligned: bool,
}

impl Trial {
    /// `None` on a machine with no GPU.
    pub fn new() -> Option<Self> {
        Self::open(GpuOptions::default())
    }

    pub fn with_tf32() -> Option<Self> {
        Self::open(GpuOptions { tf32: true, ..GpuOptions::default() })
    }

    pub fn misaligned() -> Option<Self> {
        Some(Self { is_misaligned: true, ..Self::new()? })
    }

    pub fn open(options: GpuOptions) -> Option<Self> {
        let mut gpu = None;
        on_any_gpu(|| gpu = Some(Caller::of(open(0, options))));
        Some(Self { state: 1, gpu: gpu?, is_misaligned: false })
    }

    pub fn up_to(&mut self, most: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        1 + (self.state >> 33) as usize % most
    }

    /// Integers of any bits, or floats so short that their products add up exactly in any order.
    pub fn random(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        let count = shape.iter().product::<usize>();
        if dtype.is_float() {
            let quarters = Vec::from_iter((0..count).map(|_| self.up_to(17) as f32 / 4.0 - 2.25));
            return cast(Tensor::new(shape, &quarters).unwrap(), dtype);
        }
        let values = if dtype == Bool { 8 } else { 256 };
        let bytes = (0..count * dtype.width()).map(|_| (self.up_to(values) - 1) as u8);
        Tensor::from_bytes(dtype, shape, &Vec::from_iter(bytes)).unwrap()
    }

    /// Random elements, of which three are not finite if they are floats.
    pub fn with_oddities(&mut self, dtype: DType, shape: &[usize]) -> Tensor {
        if !dtype.is_float() {
            return self.random(dtype, shape);
        }
        let mut x = self.random(F32, shape);
        for oddity in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let at = self.up_to(x.len()) - 1;
            x.data_mut()[at] = oddity;
        }
        cast(x, dtype)
    }

    pub fn check(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        let (want, got) =
            (on_cpu(&op, inputs).unwrap().remove(0), self.on_gpu(&op, inputs).unwrap().remove(0));
        let facts = Vec::from_iter(inputs.iter().map(|x| Fact::like(x).to_string()));
        let (Some(wanted), Some(gotten)) = (want.floats(), got.floats()) else {
            assert!(got == want, "{op:?} of {facts:?}: {:?} for {:?}", got.ints(), want.ints());
            return;
        };
        let tolerance = match want.dtype() {
            F64 => 1e-12,
            F32 => 1e-5,
            F16 => 1e-3,
            _ => 8e-3,
        };
        for (at, (want, got)) in wanted.into_iter().zip(gotten).enumerate() {
            let is_close = want.is_finite() && (got - want).abs() <= tolerance * (want.abs() + 0.2);
            let is_same = got == want || (got.is_nan() && want.is_nan());
            assert!(is_close || is_same, "{op:?} of {facts:?}: {got} for {want} at {at}");
        }
    }

    /// Checks that all outputs have the same bits, but for those of a NaN.
    pub fn check_exactly(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        let (want, got) = (on_cpu(&op, inputs).unwrap(), self.on_gpu(&op, inputs).unwrap());
        let bits = |x: &Tensor| {
            let floats = x.floats()?.into_iter();
            Some(Vec::from_iter(floats.map(|x| (!x.is_nan()).then_some(x.to_bits()))))
        };
        for (want, got) in want.iter().zip(&got) {
            let is_same = bits(want).map_or(got == want, |want| bits(got) == Some(want));
            assert!(is_same, "{op:?} of {inputs:?}: {got:?} for {want:?}");
        }
    }

    /// Checks that both refuse the data, in the same words.
    pub fn check_refusal(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        let (want, got) = (on_cpu(&op, inputs).unwrap_err(), self.on_gpu(&op, inputs).unwrap_err());
        assert_eq!((got.kind(), got.to_string()), (want.kind(), want.to_string()));
    }

    fn on_gpu(&mut self, op: &Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (gpu, mut owners) = (&mut self.gpu, Vec::new());
        let place = |(input, x): (usize, &Tensor)| {
            if op.is_parameter(input, inputs.len()) {
                return x.clone();
            }
            if !self.is_misaligned {
                return gpu.bring(x).unwrap();
            }
            let owner = gpu.allocate(x.dtype(), &[x.len() + 1]).unwrap();
            let second = address(&owner) + x.dtype().width() as u64;
            let storage = gpu.backend.adopt(second, x.byte_len()).unwrap();
            let mut adopted = Tensor::from_storage(x.dtype(), x.shape(), storage.into()).unwrap();
            gpu.stream.copy(x, &mut adopted).unwrap();
            owners.push(owner);
            adopted
        };
        let placed = Vec::from_iter(inputs.iter().enumerate().map(place));
        let results = gpu.apply_all(op.clone(), &Vec::from_iter(&placed))?;
        results.iter().map(|result| gpu.fetch(result)).collect()
    }
}

fn on_cpu(op: &Op, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut cpu = Caller::of(Arc::new(CpuBackend::new(CpuOptions::default())));
    cpu.apply_all(op.clone(), &Vec::from_iter(inputs))
}

pub fn cast(x: Tensor, dtype: DType) -> Tensor {
    if x.is_empty() {
        return Tensor::zeros(dtype, x.shape()).unwrap();
    }
    on_cpu(&Op::Cast(dtype), &[x]).unwrap().remove(0)
}

pub fn infer(op: &Op, inputs: &[Tensor]) -> Fact {
    let facts = Vec::from_iter(inputs.iter().cloned().map(Fact::of));
    op.infer(&Vec::from_iter(&facts)).unwrap().remove(0)
}

pub fn ints(values: &[usize]) -> Tensor {
    Tensor::new(&[values.len()], &Vec::from_iter(values.iter().map(|&x| x as i32))).unwrap()
}
