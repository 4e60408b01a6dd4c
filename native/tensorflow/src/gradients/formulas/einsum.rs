//! The gradient of an `Einsum`'s operand is an `Einsum` with that operand and the result swapped.
//!
//! For `c = einsum("ij,jk->ik", a, b)`, that gives `da = einsum("jk,ik->ij", b, dc)`. Three cases
//! need a further step: a label that only the operand has, a label that it repeats, and an ellipsis
//! along which it was broadcast.
//!
//! A *subscript* is the labels of one operand or of the result, such as `ij`.

use tenon_core::error;

use super::{Backward, Expr};
use crate::Attr;
use crate::expr::math::ones_like;

/// Within this file an ellipsis is one character, so that it counts as one label.
const ELLIPSIS: char = '…';

/// The gradient of the operand at this position.
pub fn einsum<'a>(cx: &Backward<'a>, position: usize) -> Expr<'a> {
    let equation = cx.attr::<&str>("equation").replace(' ', "");
    let mut operands = cx.inputs();
    let Some(mut subscripts) = parse(&equation, operands.len()) else {
        return cx
            .fail(error!(InvalidArgument, "the equation '{equation}' does not fit the inputs"));
    };

    // What remains are the operands of the gradient: any other operand, and then dy.
    let x = operands.remove(position);
    let x_labels = subscripts.remove(position);
    operands.push(cx.dy);
    if !x_labels.contains(ELLIPSIS) {
        replace_ellipsis_by_letters(&mut subscripts, &equation, cx.y.known_rank());
    }

    let mut dx_labels = shared_labels(&x_labels, &subscripts);
    // Two subscripts remain if the node has two operands. The first is then the other operand's,
    // and x may have been broadcast against its ellipsis.
    let may_be_broadcast = subscripts.len() == 2 && subscripts[0].contains(ELLIPSIS);
    if may_be_broadcast {
        // The broadcast axes go to the front, where `sum_to` can sum over them.
        dx_labels = format!("{ELLIPSIS}{}", dx_labels.replace(ELLIPSIS, ""));
    }
    let mut dx = add_einsum(&subscripts.join(","), &dx_labels, &operands);
    if may_be_broadcast {
        if !x_labels.contains(ELLIPSIS) {
            // x has none of the ellipsis's axes, so the sum below drops them all.
            dx_labels.remove(0);
        }
        let x_in_same_order = add_einsum(&x_labels, &dx_labels, &[x]);
        dx = dx.sum_to(x_in_same_order, &dx.fact().shape);
    }

    // This restores the order of x's axes, and puts dx on the diagonal of a repeated label.
    if x_labels.chars().all(|label| dx_labels.contains(label)) {
        return add_einsum(&dx_labels, &x_labels, &[dx]);
    }
    // A label that only x has was summed over. The product with ones repeats dx along it.
    add_einsum(&format!("{dx_labels},{x_labels}"), &x_labels, &[dx, ones_like(x)])
}

/// The subscript of each operand, and then that of the result, if there are this many operands.
fn parse(equation: &str, operand_count: usize) -> Option<Vec<String>> {
    let (operands, result) = equation.split_once("->")?;
    // Where the result has no ellipsis, those of the operands stand for no axes.
    let ellipsis = if result.contains("...") { ELLIPSIS.to_string() } else { String::new() };
    let subscripts = operands.split(',').chain([result]);
    let subscripts = Vec::from_iter(subscripts.map(|labels| labels.replace("...", &ellipsis)));
    (subscripts.len() == operand_count + 1).then_some(subscripts)
}

/// Those of an operand's labels that one of the other subscripts has too, each once.
fn shared_labels(labels: &str, others: &[String]) -> String {
    let mut shared = String::new();
    for label in labels.chars() {
        if !shared.contains(label) && others.iter().any(|other| other.contains(label)) {
            shared.push(label);
        }
    }
    shared
}

/// Replaces the ellipsis by a letter for each of its axes, so that one `Einsum` can sum over them.
/// The letters are ones that the equation does not use. It does nothing if the number of axes is
/// unknown. The last subscript is the result's.
fn replace_ellipsis_by_letters(
    subscripts: &mut [String],
    equation: &str,
    result_rank: Option<usize>,
) {
    // These are the result's labels apart from the ellipsis.
    let named_axes = subscripts.last().map_or(0, |result| result.chars().count().saturating_sub(1));
    let Some(count) = result_rank.and_then(|rank| rank.checked_sub(named_axes)) else { return };
    let unused = ('a'..='z').chain('A'..='Z').filter(|&letter| !equation.contains(letter));
    let letters = String::from_iter(unused.take(count));
    if letters.len() == count {
        for labels in subscripts {
            *labels = labels.replace(ELLIPSIS, &letters);
        }
    }
}

/// Adds the `Einsum` of `inputs->result`, unless that changes nothing.
fn add_einsum<'a>(inputs: &str, result: &str, operands: &[Expr<'a>]) -> Expr<'a> {
    if inputs == result {
        return operands[0];
    }
    let equation = format!("{inputs}->{result}").replace(ELLIPSIS, "...");
    operands[0].builder.op("Einsum", operands, &[("equation", Attr::String(equation.into()))])
}
