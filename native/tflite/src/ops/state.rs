//! Operators with state: variables, hash tables and random numbers.

use tenon_core::{Result, refuse};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;

use super::Table;
use crate::file::{Operator, dtype_named};
use crate::graph::Rule::{Any, Many, One};
use crate::graph::{Context, Value, read_variable, write_variable};
use crate::schema;

pub const OPERATORS: Table = &[
    ("ASSIGN_VARIABLE", Many(assign)),
    ("HASHTABLE", Any(|cx| Ok(vec![Value::Resource(cx.operator)]))),
    ("HASHTABLE_FIND", One(find)),
    ("HASHTABLE_IMPORT", Many(import)),
    ("HASHTABLE_SIZE", One(size)),
    ("MULTINOMIAL", One(multinomial)),
    (
        "RANDOM_STANDARD_NORMAL",
        One(|cx| draw(cx, "RandomStandardNormal", &[cx.stored(0)?], "dtype")),
    ),
    ("RANDOM_UNIFORM", One(|cx| draw(cx, "RandomUniform", &[cx.stored(0)?], "dtype"))),
    ("READ_VARIABLE", One(read)),
    ("VAR_HANDLE", Any(|cx| Ok(vec![Value::Resource(cx.operator)]))),
];

/// The operator that declares the first input, which must have this name.
fn resource<'a>(cx: &Context<'a>, name: &str) -> Result<&'a Operator<'a>> {
    match cx.value(0)? {
        Value::Resource(operator) if operator.name == name => Ok(operator),
        _ => refuse!("its first input must come from a {name}"),
    }
}

fn read<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let storage = &cx.translator.storage;
    Ok(read_variable(storage.variable(resource(cx, "VAR_HANDLE")?, cx.output(0)?)?))
}

fn assign<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let storage = &cx.translator.storage;
    write_variable(storage.variable(resource(cx, "VAR_HANDLE")?, cx.input(1)?)?, cx.stored(1)?);
    Ok(Vec::new())
}

/// The handle of the first input's table. Its shared name makes it the same in every function.
fn table<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    let options = resource(cx, "HASHTABLE")?.options;
    let name = format!("hash_table_{}", options.int("table_id")?);
    let mut attrs = vec![("shared_name", Attr::from(name.as_str()))];
    for option in ["key_dtype", "value_dtype"] {
        attrs.push((option, dtype_named(options.choice(option, schema::TENSOR_TYPE)?)?.into()));
    }
    Ok(cx.builder.op("HashTableV2", &[], &attrs))
}

fn find<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    Ok(cx.builder.effect("LookupTableFindV2", &[table(cx)?, cx.stored(1)?, cx.scalar(2)?], &[]))
}

fn import<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let inputs = [table(cx)?, cx.stored(1)?.flatten(), cx.stored(2)?.flatten()];
    cx.builder.effect("LookupTableImportV2", &inputs, &[]);
    Ok(Vec::new())
}

/// LiteRT gives it as a vector.
fn size<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    Ok(cx.builder.effect("LookupTableSizeV2", &[table(cx)?], &[]).expand_dims(0))
}

fn multinomial<'a>(cx: &Context<'a>) -> Result<Expr<'a>> {
    draw(cx, "Multinomial", &[cx.real(0)?, cx.scalar(1)?], "output_dtype")
}

fn draw<'a>(cx: &Context<'a>, op: &str, inputs: &[Expr<'a>], type_attr: &str) -> Result<Expr<'a>> {
    let dtype = cx.output(0)?.dtype()?;
    let attrs = [cx.int_attr("seed")?, cx.int_attr("seed2")?, (type_attr, dtype.into())];
    Ok(cx.builder.effect(op, inputs, &attrs))
}
