//! Several vectors that act as one wide vector, for instruction-level parallelism.
//!
//! A long formula, such as that of `exp`, is a chain of operations that each wait for the one
//! before. A CPU looks too few instructions ahead to overlap consecutive chains. Evaluating the
//! formula on a group interleaves the chains of its vectors in the machine code.

use std::ops::{Add, Div, Mul, Sub};

use super::{MAX_TILE_VECTORS, Vector};

/// `N` vectors, whose lanes follow each other.
#[derive(Clone, Copy)]
pub(crate) struct Group<V, const N: usize>(pub [V; N]);

impl<V: Vector, const N: usize> Group<V, N> {
    /// Repeats one vector.
    #[inline(always)]
    pub fn of(vector: V) -> Self {
        Self([vector; N])
    }

    /// Adds the vectors lane by lane.
    #[inline(always)]
    pub fn total(self) -> V {
        let mut total = self.0[0];
        for &vector in &self.0[1..] {
            total = total + vector;
        }
        total
    }
}

/// Builds the group whose vector `i` is given by an expression. This is `array::from_fn` as a
/// macro, since that function might not be inlined.
macro_rules! group_from_fn {
    (|$i:ident| $vector:expr) => {{
        let mut vectors = [V::zero(); N];
        for ($i, slot) in vectors.iter_mut().enumerate() {
            *slot = $vector;
        }
        Group(vectors)
    }};
}

/// Implements operators with a group or a float on the right.
macro_rules! group_operators {
    ($($trait:ident::$method:ident),+) => {$(
        impl<V: Vector, const N: usize> $trait for Group<V, N> {
            type Output = Self;
            vector_by_vector!($method(other));
        }

        impl<V: Vector, const N: usize> $trait<f32> for Group<V, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )+};
}

/// Implements methods by calling the same method on each vector of the group.
macro_rules! vector_by_vector {
    ($($method:ident($($operand:ident),*)),+) => {$(
        #[inline(always)]
        fn $method(self $(, $operand: Self)*) -> Self {
            group_from_fn!(|i| self.0[i].$method($($operand.0[i]),*))
        }
    )+};
}

group_operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Vector, const N: usize> Vector for Group<V, N> {
    const LANES: usize = N * V::LANES;
    /// These are the tile heights of matrix products, which never use groups, so all are zero.
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = [0; MAX_TILE_VECTORS];

    #[inline(always)]
    fn enable<R>(work: impl FnOnce() -> R) -> R {
        V::enable(work)
    }

    vector_by_vector!(
        mul_add(factor, addend),
        sqrt(),
        round(),
        floor(),
        at_least(bound),
        at_most(bound),
        if_less(other, then, otherwise),
        if_equal(other, then, otherwise),
        and(other),
        xor(other),
        shift_into_exponent(),
        bits_as_number()
    );

    // The macro inlines each method and wraps its body in `unsafe`. `Vector` documents them.
    intrinsics! {
        fn splat(value: f32) -> Self { Self([V::splat(value); N]) }

        unsafe fn load(from: *const f32) -> Self { group_from_fn!(|i| V::load(from.add(i * V::LANES))) }

        unsafe fn store(self, to: *mut f32) {
            for (i, vector) in self.0.into_iter().enumerate() {
                vector.store(to.add(i * V::LANES));
            }
        }

        unsafe fn load_first(self, from: *const f32, count: usize) -> Self {
            group_from_fn!(|i| match count.checked_sub(i * V::LANES) {
                Some(remaining) => self.0[i].load_up_to(from.add(i * V::LANES), remaining),
                None => self.0[i],
            })
        }

        unsafe fn store_first(self, to: *mut f32, count: usize) {
            for (i, vector) in self.0.into_iter().enumerate() {
                if let Some(remaining) = count.checked_sub(i * V::LANES) {
                    vector.store_up_to(to.add(i * V::LANES), remaining);
                }
            }
        }

        fn fold(self, combine: impl Fn(Self, Self) -> Self) -> f32 {
            // The vectors are first combined into the first one, whose lanes are then folded.
            let mut all = self;
            for i in 1..N {
                all = combine(all, Self::of(self.0[i]));
            }
            all.0[0].fold(
                #[inline(always)]
                |a, b| combine(Self::of(a), Self::of(b)).0[0],
            )
        }
    }
}
