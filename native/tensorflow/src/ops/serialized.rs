//! Ops that pack dense and sparse tensors into strings or variants, and unpack them again.

use tenon_core::{DType, Result, Value, ensure};
use tenon_host::serialized::{ParseTensor, SerializeTensor};
use tenon_host::sparse;

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("DeserializeManySparse", Many(deserialize_sparse)),
    ("DeserializeSparse", Many(deserialize_sparse)),
    ("ParseTensor", Many(|cx| cx.on_host(ParseTensor { data_type: cx.attr("out_type")? }))),
    ("SerializeManySparse", Many(|cx| serialize_sparse(cx, true))),
    ("SerializeSparse", Many(|cx| serialize_sparse(cx, false))),
    ("SerializeTensor", Many(|cx| cx.on_host(SerializeTensor { data_type: cx.attr("T")? }))),
];

fn serialize_sparse(cx: &Context, by_row: bool) -> Result<Vec<Value>> {
    let packed_dtype = cx.output_dtype()?;
    check_packed(packed_dtype)?;
    cx.on_host(sparse::Serialize { by_row, data_type: cx.attr("T")?, packed_dtype })
}

fn deserialize_sparse(cx: &Context) -> Result<Vec<Value>> {
    check_packed(cx.dtype(cx.input(0)?))?;
    cx.on_host(sparse::Deserialize { data_type: cx.attr("dtype")? })
}

fn check_packed(dtype: DType) -> Result<()> {
    let is_packed = matches!(dtype, DType::String | DType::Variant);
    ensure!(is_packed, "a sparse tensor is serialized to strings or variants, not to {dtype}");
    Ok(())
}
