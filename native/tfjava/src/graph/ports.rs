//! `TF_Output` and `TF_Input`: the structs, and the arrays of them, that Java fills and reads.

use super::handle::{Input, Operation, Output};
use crate::javacpp::{Fresh, JavaClass, Memory, Method, Port, Ptr, Size, This};

pub fn methods() -> Vec<Method> {
    [port_methods::<Output>(), port_methods::<Input>()].into_iter().flatten().collect()
}

/// The constructors of a kind of port, and the getters and setters of its fields.
pub fn port_methods<Kind: Copy + 'static>() -> Vec<Method>
where
    Port<Kind>: JavaClass,
{
    vec![
        Method::member("allocate", |this: Fresh<Port<Kind>>| this.allocate(1).map(drop)),
        Method::member("allocateArray", |this: Fresh<Port<Kind>>, Size(count)| {
            this.allocate(count).map(drop)
        }),
        Method::member("oper", |this: Memory<Port<Kind>>| {
            Ok(Ptr::<Operation>::at(this.get()?.operation))
        }),
        Method::member("index", |this: Memory<Port<Kind>>| Ok(this.get()?.index)),
        Method::member("oper", |this: This<Memory<Port<Kind>>>, operation: Ptr<Operation>| {
            this.set(Port::new(operation.address, this.get()?.index))?;
            Ok(this)
        }),
        Method::member("index", |this: This<Memory<Port<Kind>>>, index: i32| {
            this.set(Port::new(this.get()?.operation, index))?;
            Ok(this)
        }),
    ]
}
