//! What all optimisers' steps share: reading the variables, checking shapes and writing back.

use tenon_core::op::Gather;
use tenon_core::pattern::{SAME_SHAPE, SCALAR};
use tenon_core::{Result, Value};
use tenon_host::variables::DistinctRows;

use crate::lower::{Context, Lowered};
use crate::ops::formula::{Term, compute};
use crate::ops::scatter::scatter_into_variable;
use crate::ops::variables::{outputs_of_update, read, write};

/// The position of the gradient among a node's inputs.
pub struct GradientAt(pub usize);

/// Lowers one step. The formula takes the node's inputs without the indices, and gives the new
/// values of the first few, which are the variables.
pub fn step<const INPUTS: usize, const VARIABLES: usize>(
    cx: &Context,
    GradientAt(gradient_position): GradientAt,
    formula: impl for<'a> FnOnce([Term<'a>; INPUTS]) -> [Term<'a>; VARIABLES],
) -> Result<Vec<Lowered>> {
    let is_sparse = is_sparse(cx);
    let rows = if is_sparse { Some(distinct_rows(cx, gradient_position + 1)?) } else { None };
    let old = (0..VARIABLES).map(|position| read(cx, position)).collect::<Result<Vec<_>>>()?;
    let gradient = cx.input(gradient_position)?;

    // The array starts as copies of the gradient. The two loops below put the variables and the
    // settings in their places.
    let mut operands = [gradient; INPUTS];
    for position in 0..VARIABLES {
        let whole = cx.expect(
            &[(old[position], SAME_SHAPE), (old[0], SAME_SHAPE)],
            "the variables must have one shape",
        )?;
        let updated_part = match rows {
            Some(rows) => cx.add(Gather::default(), &[whole, rows, cx.int(0)])?,
            None => whole,
        };
        operands[position] = cx.expect(
            &[(updated_part, SAME_SHAPE), (gradient, SAME_SHAPE)],
            "the gradient does not fit the variable",
        )?;
    }
    for position in (VARIABLES..INPUTS).filter(|&position| position != gradient_position) {
        let is_after_indices = is_sparse && position > gradient_position;
        let setting = cx.input(position + usize::from(is_after_indices))?;
        let setting =
            cx.expect(&[(setting, SCALAR)], "the rate and other settings must be scalars")?;
        // A count of steps is an integer.
        operands[position] = cx.cast(setting, cx.dtype(gradient).widened())?;
    }

    let new = compute(cx, operands, formula)?;
    for position in (0..VARIABLES).rev() {
        if let Some(rows) = rows {
            let inputs = [old[position], cx.expand_dims(rows, -1)?, new[position]];
            scatter_into_variable(cx, position, inputs, None)?;
        } else {
            write(cx, position, new[position])?;
        }
    }
    outputs_of_update(cx)
}

/// Whether the node has the gradient of some rows only.
pub fn is_sparse(cx: &Context) -> bool {
    cx.op_name().contains("Sparse")
}

/// The indices of a sparse step, once it is checked that no row comes twice.
fn distinct_rows(cx: &Context, position: usize) -> Result<Value> {
    let rows = cx.input(position)?;
    Ok(cx.on_host_with(DistinctRows, &[rows], vec![cx.dtype(rows)])?[0])
}
