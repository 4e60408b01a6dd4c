//! Which patches are computed directly.

use std::num::NonZeroUsize;

use tenon_core::op::{Conv, ConvKind, Padding};
use tenon_core::{DType, Fact, Op, Tensor};

use crate::Immediate;
use crate::simd::Compiled;
use crate::threads::Threads;
use crate::tuned::{Kernels, Routines};

const SIZE: usize = 24;
const CHANNELS: usize = 16;

/// Seeded numbers from 0 to 1.
fn fractions(count: usize) -> impl Iterator<Item = f32> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(7), next).take(count).map(|state| state as f32 / u32::MAX as f32)
}

fn image(element: impl Fn(usize, f32) -> f32) -> Tensor {
    let elements = fractions(SIZE * SIZE * CHANNELS).enumerate().map(|(at, x)| element(at, x));
    Tensor::new(&[1, SIZE, SIZE, CHANNELS], &Vec::from_iter(elements)).unwrap()
}

/// Checks how many patches of 4×4 results go the direct way. Only that way reads the plain filter
/// at a launch, so a filter of zeros there shows them.
fn assert_direct_patches(x: &Tensor, first_channel_weight: f32, wanted: usize) {
    let shape = [3, 3, CHANNELS, CHANNELS];
    let weight = |(at, weight): (usize, f32)| match at / CHANNELS % CHANNELS {
        0 => weight * first_channel_weight,
        _ => weight,
    };
    let weights = Vec::from_iter(fractions(9 * CHANNELS * CHANNELS).enumerate().map(weight));
    let facts = [&Fact::like(x), &Fact::of(Tensor::new(&shape, &weights).unwrap())];
    let plain = Conv::new(ConvKind::Forward, vec![1; 2], vec![1; 2], Padding::Same);
    let op = Op::from(Conv { winograd: 4, ..plain });
    let (outputs, zeros) = (op.infer(&facts).unwrap(), Tensor::zeros(DType::F32, &shape).unwrap());
    for (name, routines) in Routines::variants() {
        let kernels = Kernels::new(routines, Threads::shared(NonZeroUsize::new(1)));
        let kernel = kernels.prepare(&op, &facts, &outputs).unwrap().unwrap();
        let mut y = [Tensor::zeros(DType::F32, x.shape()).unwrap()];
        kernel.specialize(&facts, &outputs).unwrap()(&mut Immediate, &[x, &zeros], &mut y).unwrap();
        let is_direct = |pixel: &&[f32]| pixel.iter().all(|&y| y == 0.0 || y.is_nan());
        let pixels = y[0].data::<f32>().chunks(CHANNELS).filter(is_direct).count();
        assert_eq!(pixels, 16 * wanted, "{name}");
    }
}

#[test]
fn ordinary_data_has_no_outliers() {
    assert_direct_patches(&image(|_, x| x - 0.5), 1.0, 0);
    assert_direct_patches(&image(|_, x| (x - 0.9).max(0.0)), 1.0, 0);
    assert_direct_patches(&image(|_, x| (256.0 * x).floor()), 1.0, 0);
    assert_direct_patches(&image(|_, x| 1e-12 * x), 1.0, 0);
    let shadow_and_light = |at: usize, x: f32| match at / CHANNELS % SIZE < 10 {
        true => 2.0 + 6.0 * x,
        false => 255.0,
    };
    assert_direct_patches(&image(shadow_and_light), 1.0, 0);
}

#[test]
fn an_outlier_costs_only_the_patches_that_have_it() {
    // One patch has the first pixel, and four have the second.
    for ([line, column], patches) in [([5, 6], 1), ([7, 8], 4)] {
        let spot = (line * SIZE + column) * CHANNELS + 3;
        for outlier in [-9999.0, 65_535.0, 1e20, f32::MIN] {
            assert_direct_patches(
                &image(|at, x| if at == spot { outlier } else { x }),
                1.0,
                patches,
            );
        }
    }
}

#[test]
fn a_large_channel_with_small_weights_hides_no_outlier() {
    let spot = (5 * SIZE + 6) * CHANNELS + 3;
    let with_heights = |at: usize, x: f32| match at % CHANNELS {
        0 => 8000.0 * x,
        _ if at == spot => -9999.0,
        _ => x,
    };
    assert_direct_patches(&image(with_heights), 1e-4, 1);
}
