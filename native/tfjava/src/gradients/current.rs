//! Custom gradients in TensorFlow Java 1.0 and later, through its own `TFJ_` functions.

use std::sync::Arc;

use tenon_engine::Result;

use super::registry;
use super::scope::Scope;
use crate::graph::{GraphHandle, Operation, Output};
use crate::javacpp::{
    ByValue, Callback, Count, Fresh, Method, Owned, Port, Ptr, SharedArray, held_types,
    java_classes,
};

struct Adapter;
struct GraphId;

java_classes! {
    Adapter => "TFJ_GradFuncAdapter",
    GraphId => "TFJ_GraphId",
}
held_types! { Scope => "TFJ_Scope", }

pub fn methods() -> Vec<Method> {
    let same = |scope: Arc<Scope>| Owned(Scope::clone(&scope));
    vec![
        Method::member("allocate", Fresh::<Adapter>::mark),
        Method::function("TFJ_HasGradient", |op: String| registry::has_gradient(&op)),
        Method::function("TFJ_RegisterCustomGradient", register),
        Method::function("TFJ_GetGraphId", Ptr::<GraphHandle>::cast::<GraphId>),
        Method::function("TFJ_GetUniqueNameForOp", |scope: Arc<Scope>, name: String| {
            scope.unique_name(&name)
        }),
        Method::function("TFJ_NewSubScope", |scope: Arc<Scope>, name: String| {
            Owned(scope.child(&name))
        }),
        Method::function("TFJ_NewScopeWithDevice", move |scope, _: String| same(scope)),
        Method::function(
            "TFJ_NewScopeWithControlDependencies",
            move |scope, _: Ptr<Operation>, _: Count| same(scope),
        ),
        // TensorFlow lists a gradient's nodes by name afterwards, and must not find them listed.
        Method::function("TFJ_UnmapOperationName", |_: Ptr<GraphHandle>, _: Ptr<Operation>| ()),
    ]
}

fn register(op: String, adapter: Callback<Adapter>) -> bool {
    registry::register(
        op,
        Arc::new(move |scope, operation, dys| call(&adapter, scope, operation, dys)),
    )
}

fn call(
    adapter: &Callback<Adapter>,
    scope: Scope,
    operation: Ptr<Operation>,
    dys: Vec<Port<Output>>,
) -> Result<Vec<Port<Output>>> {
    // Java writes the address of its results here.
    let result = SharedArray::new(vec![Ptr::<Port<Output>>::NULL]);
    let Count(count) = adapter.call(|arguments| {
        arguments.add(scope.graph.cast::<GraphId>())?;
        arguments.add(Owned(scope))?;
        arguments.add(operation)?;
        let dy_count = Count(dys.len());
        arguments.add(ByValue(dys))?;
        arguments.add(dy_count)?;
        arguments.add(result.pointer())
    })?;

    result.memory().take_allocated(count)
}
