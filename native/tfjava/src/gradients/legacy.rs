//! Custom gradients in TensorFlow Java 0.4 and 0.5, which bind a few of TensorFlow's C++ classes.

use std::sync::{Arc, Mutex};

use tenon_engine::{Result, error, lock};

use super::registry;
use super::scope::Scope;
use crate::graph::{GraphHandle, Operation, Output, port_methods};
use crate::javacpp::{
    ByValue, CText, Callback, Fresh, Memory, Method, Owned, Port, Ptr, Size, This, held_types,
    java_classes,
};

struct Registry;
struct GradientFunction;

// These three are a graph or an operation under other names, at the same address.
struct CppGraph;
struct NameMap;
struct CppNode;

/// The kinds of [`Port`] for `Output` and `Operation` of the C++ API. The latter has no index.
#[derive(Clone, Copy)]
struct CppOutput;
#[derive(Clone, Copy)]
struct CppOperation;

struct CppScope(Scope);
struct CppStatus {
    is_ok: bool,
}
struct Outputs(Mutex<Vec<Port<CppOutput>>>);

java_classes! {
    Registry => "GradOpRegistry",
    GradientFunction => "GradFunc",
    CppGraph => "NativeGraphPointer",
    NameMap => "NameMap",
    CppNode => "Node",
    Port<CppOutput> => "NativeOutput",
    Port<CppOperation> => "NativeOperation",
}

held_types! {
    CppScope => "TF_Scope",
    CppStatus => "NativeStatus",
    Outputs => "NativeOutputVector",
}

pub fn methods() -> Vec<Method> {
    [registry_methods(), scope_methods(), node_methods(), vector_methods()]
        .into_iter()
        .flatten()
        .collect()
}

fn registry_methods() -> Vec<Method> {
    vec![
        Method::function("Global", || Ptr::<Registry>::at(1)).of_class::<Registry>(),
        Method::member("Lookup", |_: Ptr<Registry>, op: String, _: Ptr<GradientFunction>| {
            Owned(CppStatus { is_ok: registry::has_gradient(&op) })
        }),
        Method::member("Register", register),
        Method::member("allocate", Fresh::<GradientFunction>::mark),
        Method::function("OK", || Owned(CppStatus { is_ok: true })).of_class::<CppStatus>(),
        Method::member("ok", |status: Arc<CppStatus>| status.is_ok),
    ]
}

fn scope_methods() -> Vec<Method> {
    let same = |scope: Arc<CppScope>| Owned(CppScope(scope.0.clone()));
    vec![
        Method::member("graph", |scope: Arc<CppScope>| scope.0.graph.cast::<CppGraph>()),
        Method::member("GetUniqueNameForOp", |scope: Arc<CppScope>, name: String| {
            scope.0.unique_name(&name)
        }),
        Method::member("NewSubScope", |scope: Arc<CppScope>, name: String| {
            Owned(CppScope(scope.0.child(&name)))
        }),
        Method::member("WithDevice", move |scope, _: String| same(scope)),
        Method::member("WithControlDependencies", move |scope, _: Memory<Port<CppOperation>>| {
            same(scope)
        }),
    ]
}

fn node_methods() -> Vec<Method> {
    let mut methods = vec![
        Method::member("graph", Ptr::<GraphHandle>::cast::<CppGraph>),
        Method::member("name_map", Ptr::<GraphHandle>::cast::<NameMap>),
        // TensorFlow lists a gradient's nodes by name afterwards, and must not find them listed.
        Method::member("erase", |_: Ptr<NameMap>, _: CText| Size(0)),
        Method::member("node", Ptr::<Operation>::cast::<CppNode>),
        Method::member("node", |this: Memory<Port<CppOutput>>| {
            Ok(Ptr::<CppNode>::at(this.get()?.operation))
        }),
        Method::member("node", |this: Memory<Port<CppOperation>>| {
            Ok(Ptr::<CppNode>::at(this.get()?.operation))
        }),
        Method::member(
            "allocate",
            |this: Fresh<Port<CppOutput>>, node: Ptr<CppNode>, index: i32| {
                this.allocate(1)?.set(Port::new(node.address, index))
            },
        ),
        Method::member("allocate", |this: Fresh<Port<CppOperation>>, node: Ptr<CppNode>| {
            this.allocate(1)?.set(Port::new(node.address, 0))
        }),
    ];
    methods.extend(port_methods::<CppOutput>());
    methods.extend(port_methods::<CppOperation>());
    methods
}

fn vector_methods() -> Vec<Method> {
    vec![
        Method::member("size", |vector: Arc<Outputs>| Size(lock(&vector.0).len())),
        Method::member("resize", |vector: Arc<Outputs>, Size(size)| {
            lock(&vector.0).resize(size, Port::new(0, 0))
        }),
        Method::member("get", |vector: Arc<Outputs>, Size(index)| {
            vector.change(index, |element| ByValue(vec![*element]))
        }),
        Method::member(
            "put",
            |vector: This<Arc<Outputs>>, Size(index), output: Memory<Port<CppOutput>>| {
                let output = output.get()?;
                vector.change(index, |element| *element = output)?;
                Ok(vector)
            },
        ),
    ]
}

impl Outputs {
    fn change<T>(&self, index: usize, change: impl FnOnce(&mut Port<CppOutput>) -> T) -> Result<T> {
        let missing = || error!(OutOfRange, "the vector has no element {index}");
        lock(&self.0).get_mut(index).map(change).ok_or_else(missing)
    }
}

fn register(_: Ptr<Registry>, op: String, function: Callback<GradientFunction>) -> bool {
    registry::register(
        op,
        Arc::new(move |scope, operation, dys| call(&function, scope, operation, dys)),
    )
}

fn call(
    function: &Callback<GradientFunction>,
    scope: Scope,
    operation: Ptr<Operation>,
    dys: Vec<Port<Output>>,
) -> Result<Vec<Port<Output>>> {
    let dys = dys.into_iter().map(Port::cast).collect();
    let dxs = Ptr::new(Outputs(Mutex::default()));
    let outcome = function.call::<Ptr<CppStatus>>(|arguments| {
        arguments.add(Owned(CppScope(scope)))?;
        arguments.add(ByValue(vec![Port::<CppOperation>::new(operation.address, 0)]))?;
        arguments.add(Owned(Outputs(Mutex::new(dys))))?;
        arguments.add(dxs)
    });

    let dxs = dxs.take()?;
    // Java's adapter throws, or else gives the status that says all is well.
    outcome?;
    Ok(lock(&dxs.0).iter().map(|dx| dx.cast()).collect())
}
