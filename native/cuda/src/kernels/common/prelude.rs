//! Pieces of CUDA C for *preludes*: the typedefs and constants that are put before a kernel's file,
//! as template arguments would be. `Wide<T>` of `common.cu` is the type in which arithmetic on `T`
//! is done: float for 16-bit floats, and otherwise `T`.

use tenon_core::DType;
use tenon_core::op::Unary;

/// The C type that stores an element. Complex numbers are only ever moved, as 64 bits.
pub(crate) fn c_type(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        DType::F16 => "f16",
        DType::BF16 => "bf16",
        DType::I8 => "i8",
        DType::I16 => "i16",
        DType::I32 => "i32",
        DType::I64 => "i64",
        DType::U8 | DType::Bool => "u8",
        DType::U16 => "u16",
        DType::U32 => "u32",
        DType::U64 | DType::Complex64 => "u64",
        DType::String | DType::Complex128 | DType::Variant => {
            unreachable!("{dtype} is declined before a kernel is chosen")
        }
    }
}

/// Defines the element type `T`.
pub(crate) fn element_typedef(dtype: DType) -> String {
    format!("typedef {} T;\n", c_type(dtype))
}

/// Defines `T`, and the type `Sum` in which its products are added up.
///
/// Integers wrap around, so their sign plays no part, and both signs share a kernel. `Sum` has at
/// least 32 bits, since C would promote a narrower type to a signed `int`, which must not overflow.
pub(crate) fn accumulator_typedefs(dtype: DType) -> String {
    if dtype.is_float() {
        return element_typedef(dtype) + "typedef Wide<T> Sum;\n";
    }
    let bits = 8 * dtype.width();
    format!("typedef u{bits} T;\ntypedef u{} Sum;\n", bits.max(32))
}

/// Defines `Index`, the fastest type in which positions below `count` can be divided.
pub(crate) fn index_typedef(count: usize) -> &'static str {
    // Division by a reciprocal needs the dividend's top bit clear.
    if count <= 1 << 31 { "typedef u32 Index;\n" } else { "typedef u64 Index;\n" }
}

/// The C expression that applies a function to `x`, which is of a `Wide` type.
pub(crate) fn unary_call(op: Unary, x: &str) -> String {
    tenon_gpu::unary_call(op, x, "__uint_as_float")
}
