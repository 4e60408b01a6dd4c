//! Setting an op's attributes. The C API has each setter twice, for a node of a graph and for an
//! eager op, with the attribute's name as a `String` or as a `BytePointer`.

use std::sync::Arc;

use tenon_engine::{Attr, DataType, Dim, FunctionRef, Literal, Result, Shape};

use crate::javacpp::{
    Argument, Array, CText, Count, Held, Memory, Method, Primitive, Ptr, Size, Void,
};
use crate::status::Status;
use crate::tensor::HostTensor;

/// An op that is being described.
pub trait Builder: Held {
    fn set_attr(&self, name: String, value: Attr);
}

/// The setters that differ only in the start of their names, which is `prefix`.
pub fn common_methods<B: Builder>(prefix: &str) -> Vec<Method> {
    let name = |kind: &str| format!("{prefix}{kind}");
    vec![
        Method::function(name("Bool"), |op: Arc<B>, name, value: i8| {
            op.set_attr(name, (value != 0).into())
        }),
        Method::function(name("Float"), |op: Arc<B>, name, value: f32| {
            op.set_attr(name, value.into())
        }),
        Method::function(name("Int"), |op: Arc<B>, name, value: i64| {
            op.set_attr(name, value.into())
        }),
        Method::function(name("Type"), |op: Arc<B>, name, code| {
            op.set_attr(name, DataType(code).into())
        }),
        Method::function(name("String"), set_string::<B>),
        Method::function(name("Tensor"), set_tensor::<B>),
        Method::function(name("ValueProto"), set_proto::<B>),
        Method::function(name("BoolList"), set_bools::<B>),
        Method::function(name("FloatList"), set_numbers::<B, f32>),
        Method::function(name("IntList"), set_numbers::<B, i64>),
        Method::function(name("TypeList"), set_types::<B>),
    ]
}

fn set_string<B: Builder>(
    op: Arc<B>,
    name: String,
    bytes: Memory<Void>,
    Size(length): Size,
) -> Result<()> {
    op.set_attr(name, Attr::String(bytes.read_bytes(length)?));
    Ok(())
}

fn set_tensor<B: Builder>(op: Arc<B>, name: String, tensor: Arc<HostTensor>, status: Arc<Status>) {
    status.report(|| constant(&tensor).map(|value| op.set_attr(name, value)));
}

fn set_proto<B: Builder>(
    op: Arc<B>,
    name: String,
    bytes: Memory<Void>,
    Size(length): Size,
    status: Arc<Status>,
) {
    status.report(|| Attr::parse(&bytes.read_bytes(length)?).map(|value| op.set_attr(name, value)));
}

fn set_bools<B: Builder>(
    op: Arc<B>,
    name: String,
    values: Memory<u8>,
    Count(count): Count,
) -> Result<()> {
    op.set_attr(name, values.read(count)?.into_iter().map(|byte| byte != 0).collect());
    Ok(())
}

fn set_numbers<B: Builder, T>(
    op: Arc<B>,
    name: String,
    values: Array<T>,
    Count(count): Count,
) -> Result<()>
where
    T: Primitive + Into<Attr>,
{
    op.set_attr(name, values.read(count)?.into_iter().collect());
    Ok(())
}

fn set_types<B: Builder>(
    op: Arc<B>,
    name: String,
    codes: Array<i32>,
    Count(count): Count,
) -> Result<()> {
    op.set_attr(name, codes.read(count)?.into_iter().map(DataType).collect());
    Ok(())
}

pub fn set_strings<B: Builder, Name: Argument + Into<String>>(
    op: Arc<B>,
    name: Name,
    strings: Memory<Ptr<u8>>,
    lengths: Memory<usize>,
    Count(count): Count,
) -> Result<()> {
    let strings = strings.follow(count)?.into_iter().zip(lengths.read(count)?);
    let strings = strings.map(|(bytes, length)| bytes.read(length).map(Attr::String));
    op.set_attr(name.into(), strings.collect::<Result<_>>()?);
    Ok(())
}

/// A negative rank is an unknown one.
pub fn set_shape<B: Builder>(op: Arc<B>, name: String, sizes: Array<i64>, rank: i32) -> Result<()> {
    op.set_attr(name, shape(rank, |rank| sizes.read(rank))?.into());
    Ok(())
}

pub fn set_shapes<B: Builder>(
    op: Arc<B>,
    CText(name): CText,
    shapes: Memory<Ptr<i64>>,
    ranks: Memory<i32>,
    Count(count): Count,
) -> Result<()> {
    let shapes = shapes.follow(count)?.into_iter().zip(ranks.read(count)?);
    let shapes = shapes.map(|(sizes, rank)| shape(rank, |rank| sizes.read(rank)));
    op.set_attr(name, shapes.collect::<Result<_>>()?);
    Ok(())
}

pub fn set_function<B: Builder>(op: Arc<B>, name: String, function: String, _length: Size) {
    op.set_attr(name, function_attr(function, Vec::new()));
}

pub fn function_attr(name: String, attrs: Vec<(String, Attr)>) -> Attr {
    Attr::Function(Box::new(FunctionRef { name, attrs }))
}

/// The present elements, which later writes to the tensor do not change.
pub fn constant(tensor: &HostTensor) -> Result<Attr> {
    let literal = Literal::declared_as(tensor.data_type(), tensor.tensor()?.snapshot()?);
    Ok(Attr::Tensor(Box::new(literal)))
}

fn shape(rank: i32, read_sizes: impl FnOnce(usize) -> Result<Vec<i64>>) -> Result<Shape> {
    let Ok(rank) = usize::try_from(rank) else { return Ok(Shape::UNKNOWN) };
    let to_dim = |size: i64| usize::try_from(size).map_or(Dim::UNKNOWN, Dim::from);
    Ok(read_sizes(rank)?.into_iter().map(to_dim).collect())
}
