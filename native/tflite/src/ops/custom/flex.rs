//! Flex operators. Each is named `Flex` and then one of TensorFlow's ops, and holds its `NodeDef`.

use std::collections::HashSet;
use std::sync::LazyLock;

use prost::Message;
use tenon_core::{Result, ensure, error};
use tenon_formats::proto::NodeDef;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::{Attr, supported_ops, uses_files};

use crate::file::FlexValue;
use crate::graph::Context;

const PREFIX: &str = "Flex";
/// The options are a vector of the op's name and its serialized node.
const NODE_DEF_POSITION: usize = 1;

/// A model may read its own folder. But a `.tflite` file has no assets, and may lie among any other
/// files, so it gets no op that uses files.
pub fn is_supported(name: &str) -> bool {
    static OPS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| supported_ops().filter(|op| !uses_files(op)).collect());
    name.strip_prefix(PREFIX).is_some_and(|op| OPS.contains(op))
}

pub fn call<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let options = FlexValue::root(cx.operator.custom_options);
    let bytes = options.and_then(|options| options.at(NODE_DEF_POSITION)?.string());
    let node = bytes.and_then(|bytes| NodeDef::decode(bytes).ok());
    let node = node.ok_or_else(|| error!(InvalidArgument, "its NodeDef cannot be read"))?;
    cx.translator.storage.reserve(node.encoded_len())?;

    let mut attrs = Vec::new();
    for entry in node.attr.iter().filter(|entry| !entry.key.starts_with('_')) {
        let attr = entry.value.clone().map_or(Attr::None, Attr::from);
        ensure!(!names_function(&attr), "it calls a function, and a TFLite file has none");
        if attr != Attr::None {
            attrs.push((entry.key.as_str(), attr));
        }
    }

    // Any op may have state, so all keep the file's order.
    let op = &cx.operator.name[PREFIX.len()..];
    Ok(cx.builder.effect(op, &cx.all(Context::stored)?, &attrs).outputs())
}

fn names_function(attr: &Attr) -> bool {
    match attr {
        Attr::List(attrs) => attrs.iter().any(names_function),
        _ => matches!(attr, Attr::Function(_)),
    }
}
