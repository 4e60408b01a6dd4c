//! Matrix products and attention.
//!
//! Each case compares a back end with the reference on random inputs. `Seeds` says how many it
//! draws on a CPU and on a GPU.

use tenon_core::op::{Attention, MatMul};

use crate::{KernelTester, Random, Seeds};

/// Products of any size up to a few tiles, with batches that broadcast.
pub fn matrix_products(tester: &mut KernelTester) {
    const BATCHES: [&[usize]; 6] = [&[], &[], &[], &[3], &[2, 1], &[2, 3]];
    tester.for_seeds(Seeds { cpu: 600, gpu: 6 }, |tester| {
        let random = &mut tester.random;
        let sizes = [matrix_side(random), matrix_side(random), matrix_side(random)];
        let batches = [random.pick(&BATCHES), random.pick(&BATCHES)];
        check_product(tester, sizes, batches);
    });
}

/// A size that is more often small than large, and now and then zero.
fn matrix_side(random: &mut Random) -> usize {
    let max = random.pick(&[1, 9, 40, 140]);
    random.up_to(max) - usize::from(random.below(50) == 0)
}

/// Checks `[m, k] × [k, n]` with these batch shapes, under random transposes and a random epilogue.
pub fn check_product(tester: &mut KernelTester, [m, k, n]: [usize; 3], batches: [&[usize]; 2]) {
    let random = &mut tester.random;
    let transpose_a = random.flip();
    let transpose_b = random.flip();
    let a_matrix = if transpose_a { [k, m] } else { [m, k] };
    let b_matrix = if transpose_b { [n, k] } else { [k, n] };
    let a = random.floats(&[batches[0], &a_matrix].concat());
    let b = random.floats(&[batches[1], &b_matrix].concat());

    let product =
        |epilogue| MatMul { transpose_a, transpose_b, epilogue, ..MatMul::default() }.into();
    tester.check_with_any_epilogue(product, &[a, b]);
}

/// Attention in both layouts of its heads, with keys that heads may share, and with any mask.
pub fn attention(tester: &mut KernelTester) {
    const BATCH: usize = 2;
    const HEADS: usize = 3;
    const LENGTHS: [usize; 5] = [1, 7, 50, 131, 400];
    const HEAD_SIZES: [usize; 3] = [1, 8, 33];
    tester.for_seeds(Seeds { cpu: 60, gpu: 2 }, |tester| {
        let random = &mut tester.random;
        let queries = random.pick(&LENGTHS);
        let keys = random.pick(&LENGTHS);
        let key_size = random.pick(&HEAD_SIZES);
        let value_size = random.pick(&HEAD_SIZES);
        let key_heads = random.pick(&[1, HEADS]);
        let interleaved = random.flip();

        // These are the shapes of the queries, the keys and the values.
        let mut shapes = vec![
            [BATCH, HEADS, queries, key_size],
            [BATCH, key_heads, keys, key_size],
            [BATCH, key_heads, keys, value_size],
        ];
        if interleaved {
            shapes.iter_mut().for_each(|shape| shape.swap(1, 2));
        }
        let has_mask = random.flip();
        if has_mask {
            shapes.push([BATCH, HEADS, queries, keys].map(|size| random.pick(&[1, size])));
        }

        let inputs: Vec<_> = shapes.iter().map(|shape| random.floats(shape)).collect();
        tester.check(Attention::new(0.3, interleaved), &inputs);
    });
}
