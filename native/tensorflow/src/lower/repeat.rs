//! Loops of both kinds.
//!
//! What a loop does to its variables shows only when its body is lowered, and that depends on what
//! is known of them. So the first guess is that nothing changes, and the loop is lowered again
//! with weaker guesses until the body bears them out.

use std::sync::Arc;

use tenon_core::op::{Control, agreement};
use tenon_core::{Op, Origin, Result, Value};

use super::join::unsteady_handle;
use super::walk::Lowering;
use super::{Contents, List, Lowered, Scope};

/// A loop inside so many others starts from the guesses that it ended with the last time. That
/// loses its lists' symbols, but the time would otherwise be exponential in the depth.
const DEEP: usize = 2;

/// What holds for a loop's variable in every turn.
#[derive(Clone, Debug, PartialEq)]
pub enum Guess {
    Unchanged,
    /// The axes that keep their size, as in [`Control::Carry`].
    Tensor(Option<Vec<bool>>),
    List(Contents),
}

/// One turn of a loop: when its body runs, and the variables' values at the end of that.
/// Variables for which the values run out stay as they are.
pub struct Turn {
    pub body: Scope,
    pub next: Vec<Lowered>,
}

impl Guess {
    /// What holds if either does.
    fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Tensor(Some(a)), Self::Tensor(Some(b))) if a.len() == b.len() => {
                Self::Tensor(Some(a.iter().zip(b).map(|(a, b)| *a && *b).collect()))
            }
            (Self::Tensor(_), Self::Tensor(_)) => Self::Tensor(None),
            (Self::List(a), Self::List(b)) => Self::List(a.either(b)),
            (Self::List(_), _) | (_, Self::Unchanged) => self.clone(),
            _ => other.clone(),
        }
    }
}

impl Lowering {
    /// Adds a loop, and returns its variables' last values. `turn` lowers its condition and body.
    pub fn repeat(
        &self,
        origin: &Arc<Origin>,
        initial: &[Lowered],
        mut turn: impl FnMut(&[Lowered]) -> Result<Turn>,
    ) -> Result<Vec<Lowered>> {
        let start = self.graph.borrow().nodes().len();
        let mut guesses = self.first_guesses(&origin.name, initial, start)?;
        loop {
            self.attribute_to(origin);
            let carry = |(initial, guess)| self.carry(initial, guess);
            let variables = initial.iter().zip(&guesses).map(carry).collect::<Result<Vec<_>>>()?;
            let head = self.add(Control::Loop, &[])?;
            let Turn { body, next } = self.within(Scope::Under(head), || turn(&variables))?;
            self.attribute_to(origin);

            let mut revised = guesses.clone();
            for ((guess, initial), next) in revised.iter_mut().zip(initial).zip(&next) {
                *guess = guess.or(&self.observe(initial, next, start)?);
            }
            // Passes drop a loop that has no variable, though this one would never end.
            if body != Scope::Never
                && revised.iter().all(|guess| *guess == Guess::Unchanged)
                && let Some(first) = initial.iter().position(|x| matches!(x, Lowered::Value(_)))
            {
                revised[first] = self.compare(&initial[first], &initial[first], start)?;
            }
            if revised == guesses {
                if body != Scope::Never {
                    self.within(body, || self.close(head, &guesses, &variables, &next))?;
                }
                self.remember(&origin.name, guesses);
                return Ok(variables);
            }
            guesses = revised;
            self.rewind(start);
        }
    }

    fn first_guesses(&self, name: &str, initial: &[Lowered], start: usize) -> Result<Vec<Guess>> {
        let earlier = self.guesses.borrow().get(name).cloned().unwrap_or_default();
        let guess = |(position, initial)| match (initial, earlier.get(position)) {
            (&Lowered::Value(_), Some(earlier @ Guess::Tensor(_)))
            | (&Lowered::List(_), Some(earlier @ Guess::List(_))) => {
                Ok(self.compare(initial, initial, start)?.or(earlier))
            }
            _ => Ok(Guess::Unchanged),
        };
        initial.iter().enumerate().map(guess).collect()
    }

    fn remember(&self, name: &str, mut guesses: Vec<Guess>) {
        let graph = self.graph.borrow();
        let is_loop = |&token: &Value| graph.producer(token).op == Op::Control(Control::Loop);
        if self.scope().tokens(&graph).filter(is_loop).count() >= DEEP {
            for guess in &mut guesses {
                if let Guess::List(contents) = guess {
                    *contents = contents.limited(&graph, |_, _| false);
                }
            }
            self.guesses.borrow_mut().insert(name.to_owned(), guesses);
        }
    }

    fn carry(&self, initial: &Lowered, guess: &Guess) -> Result<Lowered> {
        Ok(match guess {
            Guess::Unchanged => initial.clone(),
            Guess::Tensor(kept) => {
                Lowered::Value(self.add(Control::Carry(kept.clone()), &[self.read(initial)?])?)
            }
            Guess::List(contents) => {
                let list = self.list(initial)?;
                let value = self.add(Control::Carry(Some(Vec::new())), &[list.value])?;
                List { value, contents: contents.clone(), source: None, ..list }.into()
            }
        })
    }

    /// What one turn shows of a variable.
    fn observe(&self, initial: &Lowered, next: &Lowered, start: usize) -> Result<Guess> {
        let is_absent = |x: &Lowered| matches!(x, Lowered::Void | Lowered::Missing);
        if is_absent(initial) || is_absent(next) || initial.is_same(next, &self.graph.borrow()) {
            return Ok(Guess::Unchanged);
        }
        self.compare(initial, next, start)
    }

    fn compare(&self, initial: &Lowered, next: &Lowered, start: usize) -> Result<Guess> {
        match (initial, next) {
            (&Lowered::Value(initial), &Lowered::Value(next)) => {
                let graph = self.graph.borrow();
                Ok(Guess::Tensor(agreement(&graph.fact(initial).shape, &graph.fact(next).shape)))
            }
            (Lowered::Value(_) | Lowered::List(_), Lowered::Value(_) | Lowered::List(_)) => {
                let both = self.list(initial)?.contents.either(&self.list(next)?.contents);
                // A symbol from inside the loop is another size in each turn.
                Ok(Guess::List(both.limited(&self.graph.borrow(), |node, _| node < start)))
            }
            _ => Err(unsteady_handle()),
        }
    }

    fn close(
        &self,
        head: Value,
        guesses: &[Guess],
        variables: &[Lowered],
        next: &[Lowered],
    ) -> Result<()> {
        for ((guess, variable), next) in guesses.iter().zip(variables).zip(next) {
            let update = match (guess, next) {
                (Guess::Unchanged, _) | (_, Lowered::Void | Lowered::Missing) => continue,
                (Guess::Tensor(_), _) => [self.read(variable)?, self.read(next)?],
                (Guess::List(_), _) => [self.list(variable)?.value, self.list(next)?.value],
            };
            self.graph.borrow_mut().add_node(Control::Update.into(), &update)?;
        }
        self.graph.borrow_mut().add_node(Control::Repeat.into(), &[head]).map(drop)
    }
}
