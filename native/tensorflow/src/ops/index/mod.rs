//! Ops that take or give positions in a tensor.

mod combine;
pub mod count;
pub mod nd;
pub mod order;
pub mod permute;
pub mod segment;
pub mod sets;
pub mod update;

use tenon_core::{Dim, Fact, Result, ensure};

/// A scalar parameter that is a size, as far as it is known.
fn size_parameter(parameter: &Fact, what: &str) -> Result<Dim> {
    parameter.dims_of_rank(0, what)?;
    Ok(parameter.shape_parameter(what)?.count())
}

/// The shape of the slices of `data` that `ids` has one element for, if both ranks are known.
fn slice_dims<'a>(data: &'a Fact, ids: &Fact) -> Result<Option<&'a [Dim]>> {
    let (Some(dims), Some(rank)) = (data.dims(), ids.rank()) else { return Ok(None) };
    let fits = dims.get(..rank).is_some_and(|first| ids.shape.merge(&first.into()).is_some());
    ensure!(fits, "the data's shape {} must start with that of its ids, {}", data.shape, ids.shape);
    Ok(Some(&dims[rank..]))
}
