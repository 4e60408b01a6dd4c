//! What a variant holds.

use std::any::Any;
use std::cell::RefCell;

type Contents = Box<dyn Any + Send + Sync>;

thread_local! {
    /// While an object is dropped, the objects that were found inside it.
    static INNER: RefCell<Option<Vec<Contents>>> = const { RefCell::new(None) };
}

/// A variant's object. A loop can put variants inside each other without end, so they are dropped
/// one after the other, and not by recursion.
#[derive(Debug)]
pub struct Object(pub(crate) Contents);

impl Drop for Object {
    fn drop(&mut self) {
        let contents = std::mem::replace(&mut self.0, Box::new(()));
        // A thread that is ending has no queue, and drops the contents with the closure.
        let _ = INNER.try_with(|inner| {
            if let Some(queue) = &mut *inner.borrow_mut() {
                return queue.push(contents);
            }
            inner.replace(Some(Vec::new()));
            let next = || inner.borrow_mut().as_mut()?.pop();
            drop(contents);
            std::iter::from_fn(next).for_each(drop);
            inner.replace(None);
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
