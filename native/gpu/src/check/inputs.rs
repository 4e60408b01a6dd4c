//! Seeded inputs for the cases.

use fastrand::Rng;
use tenon_core::{Element, Tensor};

/// How often a case runs on the same buffers, with fresh inputs each time. CUDA runs the first
/// plainly, captures the second as a graph, and replays that for the third.
pub(super) const ROUNDS: usize = 3;

/// The round whose data has NaN, infinities and bad indices. The next must recover from it.
const HOSTILE_ROUND: usize = 1;

/// What models add to a score that must not count.
pub(super) const MASKED: f32 = -1e9;

/// Where functions change course, and whole numbers whose quotients and roots are whole. No
/// quotient of two is subnormal, which devices may treat as they like.
const LANDMARKS: [f32; 14] =
    [0.0, 1e-3, 0.25, 0.5, 1.0, 1.5, 2.5, 3.0, 7.0, 21.0, 49.0, 147.0, 1e9, 1e30];

const NOT_FINITE: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

/// Draws the tensors of one round.
pub(super) struct Draw {
    random: Rng,
    is_hostile: bool,
}

impl Draw {
    pub fn new(round: usize) -> Self {
        Self { random: Rng::with_seed(round as u64), is_hostile: round == HOSTILE_ROUND }
    }

    pub fn each<T: Element>(
        &mut self,
        shape: &[usize],
        mut element: impl FnMut(&mut Rng) -> T,
    ) -> Tensor {
        let count = shape.iter().product();
        tensor(shape, &Vec::from_iter((0..count).map(|_| element(&mut self.random))))
    }

    /// Quarters from -2 to 2. Their products add up exactly, in any order and in any float type.
    pub fn weights(&mut self, shape: &[usize]) -> Tensor {
        self.each(shape, quarter)
    }

    /// As [`Self::weights`], but for a NaN and both infinities in the hostile round.
    pub fn data(&mut self, shape: &[usize]) -> Tensor {
        let mut data = self.weights(shape);
        if self.is_hostile {
            for value in NOT_FINITE {
                let position = self.random.usize(..data.len());
                data.data_mut()[position] = value;
            }
        }
        data
    }

    /// Numbers from -1 to 1 that use all of float32's bits.
    pub fn fractions(&mut self, shape: &[usize]) -> Tensor {
        self.each(shape, |random| 2.0 * random.f32() - 1.0)
    }

    /// Arguments for functions: landmarks of either sign, and fractions between them.
    pub fn arguments(&mut self, shape: &[usize]) -> Tensor {
        let is_hostile = self.is_hostile;
        self.each(shape, |random| {
            let sign = if random.bool() { 1.0 } else { -1.0 };
            match random.u8(..4) {
                0 if is_hostile => NOT_FINITE[random.usize(..NOT_FINITE.len())],
                1 => sign * 4.0 * random.f32(),
                _ => sign * LANDMARKS[random.usize(..LANDMARKS.len())],
            }
        })
    }

    /// Zeros, and [`MASKED`] at a third of the positions.
    pub fn mask(&mut self, shape: &[usize]) -> Tensor {
        self.each(shape, |random| if random.u8(..3) == 0 { MASKED } else { 0.0 })
    }

    /// Positions along an axis. In the hostile round the last is past its end.
    pub fn indices(&mut self, count: usize, length: i32) -> Tensor {
        let mut indices = self.each(&[count], |random| random.i32(0..length));
        if self.is_hostile {
            indices.data_mut()[count - 1] = length;
        }
        indices
    }
}

pub(super) fn quarter(random: &mut Rng) -> f32 {
    f32::from(random.i8(-8..=8)) / 4.0
}

/// A parameter.
pub(super) fn ints(values: &[i32]) -> Tensor {
    tensor(&[values.len()], values)
}

pub(super) fn tensor<T: Element>(shape: &[usize], elements: &[T]) -> Tensor {
    Tensor::new(shape, elements).expect("the cases' tensors are small and well formed")
}
