//! Java objects that the native library calls: custom ops, and the layers that a program supplies.

use std::sync::Arc;

use tenon_engine::Result;

use crate::jvm::{EdgeResult, GlobalObject, WeakObject, with_java};

pub fn register(callback: GlobalObject) -> Result<Arc<WeakObject>> {
    let weak: EdgeResult<_> = with_java(|env| Ok(env.new_weak_ref(&callback)?));
    Ok(Arc::new(weak?))
}
