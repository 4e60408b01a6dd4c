//! The inner loops that fold floats into their sum, maximum or minimum.

use bytemuck::cast_slice;
use tenon_core::{DType, bf16};

use crate::simd::{Compiled, Register, Source, Vector};

/// A subtotal takes so many terms in each lane before it joins the total. Summing in two levels
/// keeps the rounding error of a long sum small.
const TERMS_PER_SUBTOTAL: usize = 256;

/// So many vectors are folded side by side, so that no addition waits for the one before it.
const PARALLEL_VECTORS: usize = 4;

/// The inner loops for one way to combine elements.
#[derive(Clone, Copy)]
pub(in crate::tuned) struct Fold {
    /// Folds adjacent elements into one.
    pub row: fn(&[f32]) -> f32,
    floats: FoldColumns,
    bfloat16: FoldColumns,
    signed: FoldColumns,
    unsigned: FoldColumns,
}

/// Sets `results[i]` to the fold of the elements `x[offset + i]` over all offsets, times the scale,
/// plus the shift. The offsets count elements, of the type that the function is for.
pub(super) type FoldColumns =
    fn(x: &[u8], offsets: &[usize], scale: f32, shift: f32, results: &mut [f32]);

impl Fold {
    fn new<V: Register, C: Combine>() -> Self {
        Self {
            row: fold_row::<V, C>,
            floats: fold_columns::<V, C, f32>,
            bfloat16: fold_columns::<V, C, bf16>,
            signed: fold_columns::<V, C, i8>,
            unsigned: fold_columns::<V, C, u8>,
        }
    }

    /// The fold of columns of this type.
    pub(super) fn columns(&self, dtype: DType) -> FoldColumns {
        match dtype {
            DType::BF16 => self.bfloat16,
            DType::I8 => self.signed,
            DType::U8 => self.unsigned,
            _ => self.floats,
        }
    }
}

/// The folds of one instruction set.
pub(in crate::tuned) struct FoldKernels {
    pub(super) sum: Fold,
    pub max: Fold,
    pub min: Fold,
    /// The maximum as TensorFlow's pooling takes it: from the lowest finite float, and without
    /// NaNs.
    pub(super) max_ignoring_nan: Fold,
}

impl Compiled for FoldKernels {
    fn compile<V: Register>() -> Self {
        Self {
            sum: Fold::new::<V, Sum>(),
            max: Fold::new::<V, Max>(),
            min: Fold::new::<V, Min>(),
            max_ignoring_nan: Fold::new::<V, MaxIgnoringNan>(),
        }
    }
}

/// A way to combine elements. It is a type rather than a function, so that it is always inlined.
trait Combine {
    /// The fold of no elements.
    const IDENTITY: f32;

    fn combine<V: Vector>(a: V, b: V) -> V;
}

/// Defines a [`Combine`] type from its name, its identity and its function.
macro_rules! combinations {
    ($($name:ident: $identity:expr, $function:path;)+) => {$(
        struct $name;

        impl Combine for $name {
            const IDENTITY: f32 = $identity;

            #[inline(always)]
            fn combine<V: Vector>(a: V, b: V) -> V {
                $function(a, b)
            }
        }
    )+};
}

combinations! {
    Sum: 0.0, std::ops::Add::add;
    Max: f32::NEG_INFINITY, V::maximum;
    Min: f32::INFINITY, V::minimum;
    MaxIgnoringNan: f32::MIN, max_ignoring_nan;
}

#[inline(always)]
fn max_ignoring_nan<V: Vector>(max: V, x: V) -> V {
    max.if_less(x, x, max)
}

/// The `Fold::row` for one vector type. `identity.read` pads a short vector with the identity.
fn fold_row<V: Vector, C: Combine>(row: &[f32]) -> f32 {
    V::enable(
        #[inline(always)]
        move || {
            let identity = V::splat(C::IDENTITY);
            let mut total = identity;
            for group in row.chunks(TERMS_PER_SUBTOTAL * PARALLEL_VECTORS * V::LANES) {
                let mut subtotals = [identity; PARALLEL_VECTORS];
                let mut full_chunks = group.chunks_exact(PARALLEL_VECTORS * V::LANES);
                for elements in &mut full_chunks {
                    for (index, subtotal) in subtotals.iter_mut().enumerate() {
                        *subtotal =
                            C::combine(*subtotal, identity.read(&elements[index * V::LANES..]));
                    }
                }
                for elements in full_chunks.remainder().chunks(V::LANES) {
                    subtotals[0] = C::combine(subtotals[0], identity.read(elements));
                }

                let [a, b, c, d] = subtotals;
                total = C::combine(total, C::combine(C::combine(a, b), C::combine(c, d)));
            }
            total.fold(C::combine)
        },
    )
}

fn fold_columns<V: Register, C: Combine, T: Source>(
    x: &[u8],
    offsets: &[usize],
    scale: f32,
    shift: f32,
    results: &mut [f32],
) {
    let x: &[T] = cast_slice(x);
    assert!(offsets.iter().all(|offset| offset + results.len() <= x.len()));
    V::enable(
        #[inline(always)]
        // SAFETY: the assertion covers the loads.
        move || unsafe {
            let mut x = x.as_ptr();
            let mut full_chunks = results.chunks_exact_mut(PARALLEL_VECTORS * V::LANES);
            for slots in &mut full_chunks {
                fold_vectors::<V, C, T, PARALLEL_VECTORS>(x, offsets, scale, shift, slots);
                x = x.add(slots.len());
            }
            for slots in full_chunks.into_remainder().chunks_mut(V::LANES) {
                fold_vectors::<V, C, T, 1>(x, offsets, scale, shift, slots);
                x = x.add(slots.len());
            }
        },
    );
}

/// Folds `N` vectors of columns, or with `N = 1` perhaps only part of one.
///
/// Safety: `x` has as many elements as `results` from each offset on, and `results` is `N` vectors
/// long unless `N` is 1.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn fold_vectors<V: Register, C: Combine, T: Source, const N: usize>(
    x: *const T,
    offsets: &[usize],
    scale: f32,
    shift: f32,
    results: &mut [f32],
) {
    let identity = V::splat(C::IDENTITY);
    let lanes = if N == 1 { results.len() } else { V::LANES };

    let mut totals = [identity; N];
    for group in offsets.chunks(TERMS_PER_SUBTOTAL) {
        let mut subtotals = [identity; N];
        for offset in group {
            for index in 0..N {
                // SAFETY: the caller guarantees these elements.
                let value = unsafe { T::load(x.add(offset + index * V::LANES), lanes) };
                subtotals[index] = C::combine(subtotals[index], value);
            }
        }
        for index in 0..N {
            totals[index] = C::combine(totals[index], subtotals[index]);
        }
    }

    for index in 0..N {
        (totals[index] * scale + shift).write(&mut results[index * V::LANES..]);
    }
}
