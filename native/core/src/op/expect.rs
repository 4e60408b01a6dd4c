//! Constraints on shapes, for frontend ops that are stricter than the ops they lower to.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::{Dim, Fact, Result, Shape, error};

/// (x, others…): x, once the shapes of all the inputs match a pattern.
///
/// The pattern has a term for each input, between commas. A letter is an axis, of one size
/// wherever it appears; `_` is an axis of any size. One `*` in a term is any axes, the same
/// wherever it appears; one `~` is any axes at all. A bias addition is `~c,c`, and inputs of one
/// shape are `*,*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expect {
    /// The pattern.
    pub pattern: Cow<'static, str>,
    /// The error's message if the shapes do not match.
    pub complaint: Cow<'static, str>,
}

impl Expect {
    /// A constraint, and what to say if it fails.
    pub fn new(
        pattern: impl Into<Cow<'static, str>>,
        complaint: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self { pattern: pattern.into(), complaint: complaint.into() }
    }

    /// Whether these inputs match in every run, which makes the op redundant.
    pub fn is_proven(&self, inputs: &[&Fact]) -> bool {
        self.bind(inputs).is_some_and(|bindings| bindings.proven)
    }

    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let bindings =
            self.bind(inputs).ok_or_else(|| error!(InvalidArgument, "{}", self.complaint))?;
        let x = inputs[0];
        let labels = self.pattern.chars().take_while(|&label| label != ',');
        let spare = x.rank().map(|rank| rank + 1 - labels.clone().count());
        let dims = |label| match label {
            '~' => spare.map(|spare| vec![Dim::UNKNOWN; spare]),
            _ => bindings.dims(label).map(<[Dim]>::to_vec),
        };
        let parts: Option<Vec<_>> = labels.map(dims).collect();
        let spelled = parts.map_or(Shape::UNKNOWN, |parts| parts.concat().into());
        let shape = x.shape.merge(&spelled).unwrap_or_else(|| x.shape.clone());
        // What is computed from known elements gets folded, and would take the check with it.
        Ok(x.with_shape(shape).with_elements(|| x.elements().filter(|_| bindings.proven)))
    }

    fn bind(&self, inputs: &[&Fact]) -> Option<Bindings> {
        let mut bindings = Bindings { shapes: HashMap::new(), proven: true };
        for (term, input) in self.pattern.split(',').zip(inputs) {
            let Some(mut dims) = input.dims() else {
                bindings.proven &= term == "~";
                continue;
            };
            let single = term.chars().filter(|&label| !is_run(label)).count();
            let spare = dims.len().checked_sub(single)?;
            for label in term.chars() {
                let taken = dims.split_off(..if is_run(label) { spare } else { 1 })?;
                bindings.bind(label, taken.into())?;
            }
            if !dims.is_empty() {
                return None;
            }
        }
        Some(bindings)
    }
}

fn is_run(label: char) -> bool {
    matches!(label, '*' | '~')
}

struct Bindings {
    shapes: HashMap<char, Shape>,
    proven: bool,
}

impl Bindings {
    fn bind(&mut self, label: char, mut shape: Shape) -> Option<()> {
        if let Some(earlier) = self.shapes.get(&label) {
            self.proven &= earlier.same(&shape);
            shape = earlier.merge(&shape)?;
        }
        if !matches!(label, '_' | '~') {
            self.shapes.insert(label, shape);
        }
        Some(())
    }

    fn dims(&self, label: char) -> Option<&[Dim]> {
        match self.shapes.get(&label) {
            Some(shape) => shape.dims(),
            None if is_run(label) => None,
            None => Some(&[Dim::UNKNOWN]),
        }
    }
}
