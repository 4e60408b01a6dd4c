//! The object inside a variant tensor: any Rust value, such as a list of tensors, that only host
//! ops can read.

use std::any::Any;
use std::cell::RefCell;

use crate::Tensor;

type Contents = Box<dyn Any + Send + Sync>;

thread_local! {
    /// While this thread drops an object, the nested objects that wait to be dropped after it.
    static DROP_QUEUE: RefCell<Option<Vec<Contents>>> = const { RefCell::new(None) };
}

/// A variant's object.
///
/// A loop can nest variants to any depth, and dropping those by recursion would overflow the stack.
/// So the outermost object drops them one after the other, from a queue.
#[derive(Debug)]
pub struct Object(pub(crate) Contents);

/// The object of a tensor that has no variants or several. Each element is a scalar variant.
pub(super) struct Variants(pub Vec<Tensor>);

impl Object {
    /// The number of variants in a tensor with this object.
    pub(super) fn variant_count(&self) -> usize {
        self.0.downcast_ref().map_or(1, |Variants(elements)| elements.len())
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let contents = std::mem::replace(&mut self.0, Box::new(()));
        // A thread that is ending has no queue, and drops the contents with the closure.
        let _ = DROP_QUEUE.try_with(|queue| {
            if let Some(waiting) = &mut *queue.borrow_mut() {
                waiting.push(contents);
                return;
            }

            queue.replace(Some(Vec::new()));
            drop(contents);
            // The queue must not be borrowed during a drop, which may add to it.
            let take_next = || queue.borrow_mut().as_mut()?.pop();
            while let Some(next) = take_next() {
                drop(next);
            }
            queue.replace(None);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::Tensor;

    #[test]
    fn a_million_nested_variants_are_dropped() {
        let innermost = Arc::new(());
        let first = Tensor::from_object(innermost.clone());
        drop((0..1_000_000).fold(first, |inner, _| Tensor::from_object(inner)));
        assert_eq!(Arc::strong_count(&innermost), 1);
    }
}
