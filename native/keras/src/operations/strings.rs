//! TensorFlow's functions of strings. Keras 3 has none.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;

use super::operands::Operands;
use super::table::Formula::{One, Unary};
use super::table::{Table, row};

pub const TABLE: Table = &[
    row("tf.strings.as_string", "input precision scientific shortest width fill", One(format)),
    row("tf.strings.lower", "input encoding", One(|it| change_case(it, "StringLower"))),
    row("tf.strings.regex_replace", "input pattern rewrite replace_global", One(replace)),
    row("tf.strings.strip", "input", Unary("StringStrip")),
    row("tf.strings.to_hash_bucket_fast", "input num_buckets", One(hash)),
    row("tf.strings.to_number", "input|string_tensor out_type", One(parse)),
    row("tf.strings.upper", "input encoding", One(|it| change_case(it, "StringUpper"))),
];

fn format<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let attrs = [
        ("precision", operands.int_or("precision", -1)?.into()),
        ("scientific", operands.flag("scientific")?.into()),
        ("shortest", operands.flag("shortest")?.into()),
        ("width", operands.int_or("width", -1)?.into()),
        ("fill", operands.or("fill", String::new())?.as_str().into()),
    ];
    Ok(operands.builder.op("AsString", &[operands.first()?], &attrs))
}

fn change_case<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let encoding = operands.choice("encoding", &[("", ""), ("utf-8", "utf-8")])?;
    Ok(operands.builder.op(op, &[operands.first()?], &[("encoding", encoding.into())]))
}

fn replace<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let attrs = [
        ("pattern", operands.required::<String>("pattern")?.as_str().into()),
        ("rewrite", operands.required::<String>("rewrite")?.as_str().into()),
        ("replace_global", operands.or("replace_global", true)?.into()),
    ];
    Ok(operands.builder.op("StaticRegexReplace", &[operands.first()?], &attrs))
}

fn hash<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let attrs = [("num_buckets", operands.required::<i64>("num_buckets")?.into())];
    Ok(operands.builder.op("StringToHashBucketFast", &[operands.first()?], &attrs))
}

fn parse<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let attrs = [("out_type", operands.or("out_type", DType::F32)?.into())];
    Ok(operands.builder.op("StringToNumber", &[operands.first()?], &attrs))
}
