//! Reading a node's attributes. Java first asks for an attribute's metadata, and then brings arrays
//! that are large enough.

use std::sync::Arc;

use tenon_engine::{Attr, AttrKind, DataType, FromAttr, Literal, Result, Shape, ensure, error};

use super::handle::Operation;
use super::operation::{UNKNOWN, sizes_of};
use crate::buffer::Buffer;
use crate::javacpp::{
    Array, CText, Count, Element, Memory, Method, Owned, Primitive, Ptr, Size, Void, held_types,
};
use crate::status::Status;
use crate::tensor::HostTensor;

type Node = Ptr<Operation>;

/// The values of `TF_AttrType`.
#[derive(Clone, Copy)]
enum AttrType {
    String = 0,
    Int = 1,
    Float = 2,
    Bool = 3,
    Type = 4,
    Shape = 5,
    Tensor = 6,
    Placeholder = 7,
    Function = 8,
}

impl AttrType {
    /// The type of a value, or of a list's elements.
    fn of(kind: &AttrKind) -> Self {
        match kind {
            AttrKind::String => Self::String,
            AttrKind::Int => Self::Int,
            AttrKind::Float => Self::Float,
            AttrKind::Bool => Self::Bool,
            AttrKind::Type => Self::Type,
            AttrKind::Shape => Self::Shape,
            AttrKind::Tensor => Self::Tensor,
            AttrKind::Function => Self::Function,
            AttrKind::List(element) => Self::of(element),
            AttrKind::Unknown(_) => Self::Placeholder,
        }
    }
}

struct Metadata {
    /// The length of a list, or else -1.
    list_size: i64,
    attr_type: AttrType,
    /// The bytes of its strings or the axes of its shapes, or else -1.
    total_size: i64,
}

held_types! { Metadata => "TF_AttrMetadata", }

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_OperationGetAttrMetadata", metadata),
        Method::member("is_list", |this: Arc<Metadata>| i8::from(this.list_size != UNKNOWN)),
        Method::member("list_size", |this: Arc<Metadata>| this.list_size),
        Method::member("type", |this: Arc<Metadata>| this.attr_type as i32),
        Method::member("total_size", |this: Arc<Metadata>| this.total_size),
        Method::function("TF_OperationGetAttrValueProto", proto),
        Method::function("TF_OperationGetAttrBool", one::<bool>),
        Method::function("TF_OperationGetAttrFloat", one::<f32>),
        Method::function("TF_OperationGetAttrInt", one::<i64>),
        Method::function("TF_OperationGetAttrType", one::<DataType>),
        Method::function("TF_OperationGetAttrBoolList", list::<bool>),
        Method::function("TF_OperationGetAttrFloatList", list::<f32>),
        Method::function("TF_OperationGetAttrIntList", list::<i64>),
        Method::function("TF_OperationGetAttrTypeList", list::<DataType>),
        Method::function("TF_OperationGetAttrString", string),
        Method::function("TF_OperationGetAttrStringList", strings),
        Method::function("TF_OperationGetAttrShape", shape),
        Method::function("TF_OperationGetAttrShapeList", shapes),
        Method::function("TF_OperationGetAttrTensor", tensor),
        Method::function("TF_OperationGetAttrTensorList", tensors),
    ]
}

/// An attribute as it was given, or else its default.
fn find(op: Node, name: &str) -> Result<Attr> {
    let node = op.node()?;
    let found = node.attributes().into_iter().find(|&(own_name, _)| own_name == name);
    let missing =
        || error!(InvalidArgument, "Operation '{}' has no attr named '{name}'.", node.name());
    found.map(|(_, attr)| attr.clone()).ok_or_else(missing)
}

fn convert<'a, T: FromAttr<'a>>(attr: &'a Attr, name: &str) -> Result<T> {
    T::from_attr(attr)
        .ok_or_else(|| error!(InvalidArgument, "attribute '{name}' is of another kind: {attr:?}"))
}

/// The first elements of a list, as far as there is room for them.
fn convert_list<'a, T: FromAttr<'a>>(attr: &'a Attr, name: &str, room: usize) -> Result<Vec<T>> {
    let mut elements: Vec<T> = convert(attr, name)?;
    elements.truncate(room);
    Ok(elements)
}

fn metadata(op: Node, name: String, status: Arc<Status>) -> Option<Owned<Metadata>> {
    status.report(|| {
        let attr = find(op, &name)?;
        let kind = op.node()?.attribute_kind(&name);
        let attr_type = kind.as_ref().map_or(AttrType::Placeholder, AttrType::of);
        let size_of = |element: &Attr| match element {
            Attr::String(bytes) => Some(bytes.len() as i64),
            Attr::Shape(shape) => shape.rank().map(|rank| rank as i64),
            _ => None,
        };

        let (list_size, total_size) = match (&attr, attr_type) {
            (Attr::List(list), AttrType::String | AttrType::Shape) => {
                (list.len() as i64, list.iter().filter_map(size_of).sum())
            }
            (Attr::List(list), _) => (list.len() as i64, UNKNOWN),
            (single, _) => (UNKNOWN, size_of(single).unwrap_or(UNKNOWN)),
        };
        Ok(Owned(Metadata { list_size, attr_type, total_size }))
    })
}

fn proto(op: Node, name: String, into: Arc<Buffer>, status: Arc<Status>) {
    status.report(|| find(op, &name).map(|attr| into.set(attr.export())));
}

/// A kind of attribute that Java gets in an array of a primitive type.
trait Scalar: for<'a> FromAttr<'a> {
    type InJava: Primitive;

    fn into_java(self) -> Self::InJava;
}

/// Implements [`Scalar`] from lines of the form `type => Java's type: conversion`.
macro_rules! scalars {
    ($($type:ty => $in_java:ty: $convert:expr,)+) => {$(
        impl Scalar for $type {
            type InJava = $in_java;

            fn into_java(self) -> $in_java {
                $convert(self)
            }
        }
    )+};
}

scalars! {
    bool => i8: i8::from,
    f32 => f32: f32::from,
    i64 => i64: i64::from,
    DataType => i32: |DataType(code)| code,
}

fn one<T: Scalar>(op: Node, name: String, into: Array<T::InJava>, status: Arc<Status>) {
    status.report(|| into.write(&[convert::<T>(&find(op, &name)?, &name)?.into_java()]));
}

fn list<T: Scalar>(
    op: Node,
    name: String,
    into: Array<T::InJava>,
    Count(room): Count,
    status: Arc<Status>,
) {
    status.report(|| {
        let elements = convert_list::<T>(&find(op, &name)?, &name, room)?;
        into.write(&Vec::from_iter(elements.into_iter().map(T::into_java)))
    });
}

fn string(op: Node, name: String, into: Memory<Void>, Size(room): Size, status: Arc<Status>) {
    status.report(|| {
        let attr = find(op, &name)?;
        let bytes: &[u8] = convert(&attr, &name)?;
        into.cast().write(&bytes[..room.min(bytes.len())])
    });
}

#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn strings(
    op: Node,
    CText(name): CText,
    starts: Memory<Ptr<u8>>,
    lengths: Memory<usize>,
    Count(room): Count,
    storage: Memory<Void>,
    Size(storage_size): Size,
    status: Arc<Status>,
) {
    status.report(|| {
        let attr = find(op, &name)?;
        let strings: Vec<&[u8]> = convert_list(&attr, &name, room)?;
        lengths.write(&Vec::from_iter(strings.iter().map(|string| string.len())))?;
        starts.write(&store_all(&strings, &storage.cast(), storage_size)?)
    });
}

fn shape(op: Node, name: String, into: Array<i64>, Count(room): Count, status: Arc<Status>) {
    status.report(|| {
        let mut sizes = sizes_of(&convert(&find(op, &name)?, &name)?).unwrap_or_default();
        sizes.truncate(room);
        into.write(&sizes)
    });
}

#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn shapes(
    op: Node,
    CText(name): CText,
    starts: Memory<Ptr<i64>>,
    ranks: Memory<i32>,
    Count(room): Count,
    storage: Memory<i64>,
    Count(storage_size): Count,
    status: Arc<Status>,
) {
    status.report(|| {
        let shapes: Vec<Shape> = convert_list(&find(op, &name)?, &name, room)?;
        let rank_of = |shape: &Shape| shape.rank().map_or(UNKNOWN as i32, |rank| rank as i32);
        ranks.write(&Vec::from_iter(shapes.iter().map(rank_of)))?;
        let sizes = Vec::from_iter(shapes.iter().map(|shape| sizes_of(shape).unwrap_or_default()));
        starts.write(&store_all(
            &Vec::from_iter(sizes.iter().map(Vec::as_slice)),
            &storage,
            storage_size,
        )?)
    });
}

/// Writes lists one after the other, and returns where each starts.
fn store_all<T: Element>(lists: &[&[T]], storage: &Memory<T>, room: usize) -> Result<Vec<Ptr<T>>> {
    let all = lists.concat();
    ensure!(
        all.len() <= room,
        "the attribute has {} elements, but there is room for {room}",
        all.len()
    );
    storage.write(&all)?;

    let mut next = storage.address();
    let mut starts = Vec::new();
    for list in lists {
        starts.push(Ptr::at(next as u64));
        next += size_of_val(*list);
    }
    Ok(starts)
}

fn tensor(op: Node, CText(name): CText, into: Memory<Ptr<HostTensor>>, status: Arc<Status>) {
    status.report(|| write_tensors(&[convert(&find(op, &name)?, &name)?], &into));
}

fn tensors(
    op: Node,
    CText(name): CText,
    into: Memory<Ptr<HostTensor>>,
    Count(room): Count,
    status: Arc<Status>,
) {
    status.report(|| write_tensors(&convert_list(&find(op, &name)?, &name, room)?, &into));
}

fn write_tensors(literals: &[&Literal], into: &Memory<Ptr<HostTensor>>) -> Result<()> {
    let declared = |literal: &&Literal| Ok((literal.data_type(), literal.tensor()?));
    let tensors = literals.iter().map(declared).collect::<Result<Vec<_>>>()?;
    into.write_with(tensors, HostTensor::pointer_to)
}
