//! Eager execution: contexts, the ops that run in them, and the handles of their values.

mod context;
mod op;
mod value;

use crate::javacpp::Method;

pub fn methods() -> Vec<Method> {
    [context::methods(), op::methods(), value::methods()].into_iter().flatten().collect()
}
