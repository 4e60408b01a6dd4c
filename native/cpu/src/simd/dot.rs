//! The multiply-add at the heart of a matrix product, for each number type and instruction set.
//!
//! All of them work on lanes of 32 bits, called *words*. A word holds one float32, two bfloat16 or
//! four 8-bit integers. One instruction multiplies the elements of two words pair by pair, and adds
//! all the products to a sum of 32 bits.
//!
//! | Arithmetic | Sums | x86 | Arm |
//! |---|---|---|---|
//! | float32 | float32 | `vfmadd` | `fmla` |
//! | bfloat16 | float32 | `vdpbf16ps` | `bfdot` |
//! | int8 | int32 | `vpdpbusd` (VNNI), or else `vpmaddwd` | `sdot` |

use super::{MAX_TILE_VECTORS, Register, Vector};

/// The type of the left elements of an int8 product. The right ones are `i8` everywhere, which
/// Arm's instruction multiplies by signed bytes and x86's by unsigned ones.
#[cfg(target_arch = "aarch64")]
pub(crate) type Level = i8;
#[cfg(not(target_arch = "aarch64"))]
pub(crate) type Level = u8;

/// What a product multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Float32,
    BFloat16,
    Int8,
}

impl Arithmetic {
    /// The elements in a word.
    #[inline]
    pub const fn per_word(self) -> usize {
        match self {
            Self::Float32 => 1,
            Self::BFloat16 => 2,
            Self::Int8 => 4,
        }
    }
}

/// One arithmetic in one instruction set. Registers carry the words as the bits of their floats.
/// As with [`Vector`], every method must be `#[inline(always)]`.
pub(crate) trait Dot {
    type Register: Register;
    /// A register of words in the form that the multiply-add takes. Where no instruction takes the
    /// words as they are, this lets a tile unpack each just once.
    type Operand: Copy;

    const ARITHMETIC: Arithmetic;
    /// As [`Vector::TILE_ROWS`].
    const TILE_ROWS: [usize; MAX_TILE_VECTORS] = Self::Register::TILE_ROWS;

    /// Runs `work`, compiled for the instruction set.
    fn enable<R>(work: impl FnOnce() -> R) -> R;

    fn left(words: Self::Register) -> Self::Operand;
    fn right(words: Self::Register) -> Self::Operand;
    fn multiply_add(
        left: Self::Operand,
        right: Self::Operand,
        sums: Self::Register,
    ) -> Self::Register;

    /// Joins two partial sums.
    #[inline(always)]
    fn add(a: Self::Register, b: Self::Register) -> Self::Register {
        if const { matches!(Self::ARITHMETIC, Arithmetic::Int8) } {
            a.add_integers(b)
        } else {
            a + b
        }
    }
}

/// The float32 arithmetic of any register.
pub(crate) struct FloatDot<V>(V);

impl<V: Register> Dot for FloatDot<V> {
    plain_dot!(V, Float32, V::enable, |left, right, sums| left.mul_add(right, sums));
}
