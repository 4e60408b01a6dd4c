//! The ops that `x / 255`, `keras.ops` or `tf.*` leave in a config.
//!
//! Keras 3 writes each as an object of its own class. Keras 2 writes a `TFOpLambda` layer that
//! names a TensorFlow function, or before TensorFlow 2.4 a `TensorFlowOpLayer` that holds a node.
//!
//! Related operations share a file, which starts with a table of them. `table.rs` explains a row.

mod activations;
mod arithmetic;
mod colors;
mod creation;
mod images;
mod indexing;
mod joining;
mod logic;
mod node_def;
mod normalization;
mod operands;
mod products;
mod promotion;
mod rearrange;
mod reductions;
mod shapes;
mod signals;
mod slicing;
mod sorting;
mod strings;
mod table;
mod windows;

use tenon_core::{Result, ensure, error};

use self::operands::{Dialect, Operands};
use self::table::{Operation, SYMBOL_PREFIX, Table};
use crate::config::Object;
use crate::layer::{Forward, Rule, Rules, Setup, Value};

/// The layers in which Keras 2 wraps an op.
pub const LAYERS: Rules = &[
    ("SlicingOpLambda", tensorflow_function),
    ("TFOpLambda", tensorflow_function),
    ("TensorFlowOpLayer", node_def::op_layer),
];

/// The layers in which Keras 2 wraps a member of a ragged or a sparse tensor. All are refused.
pub const MEMBER_LAYERS: Rules =
    &[("ClassMethod", member), ("InstanceMethod", member), ("InstanceProperty", member)];

const TABLES: &[Table] = &[
    activations::TABLE,
    arithmetic::TABLE,
    colors::TABLE,
    creation::TABLE,
    images::TABLE,
    indexing::TABLE,
    joining::TABLE,
    logic::TABLE,
    normalization::TABLE,
    products::TABLE,
    rearrange::TABLE,
    reductions::TABLE,
    shapes::TABLE,
    signals::TABLE,
    slicing::TABLE,
    sorting::TABLE,
    strings::TABLE,
    windows::TABLE,
];

/// TensorFlow exports many functions both at the top and in these modules, and versions differ in
/// which name they write. The tables leave the module out.
const OPTIONAL_MODULES: [&str; 4] = ["compat.v1.", "math.", "nn.", "linalg."];

/// The rule for an op of Keras 3.
pub fn find(class: &str) -> Option<Rule> {
    named(class).map(|_| keras_operation as Rule)
}

/// The classes of Keras 3's ops, and the TensorFlow functions, that Tenon runs. Both are sorted.
pub fn names() -> (Vec<&'static str>, Vec<&'static str>) {
    let mut names = Vec::from_iter(operations().flat_map(Operation::names));
    names.sort_unstable();
    names.into_iter().partition(|name| !name.starts_with(SYMBOL_PREFIX))
}

fn operations() -> impl Iterator<Item = &'static Operation> {
    TABLES.iter().copied().flatten()
}

fn named(name: &str) -> Option<&'static Operation> {
    operations().find(|operation| operation.names().any(|known| known == name))
}

/// Versions of Keras 3 differ in which arguments are in the config and which in the call.
fn keras_operation(setup: &Setup) -> Result<Forward> {
    let operation = named(&setup.class).expect("`find` has found it");
    // Some versions write `"dtype": null` for every op.
    if !operation.parameters().any(|it| it.is_called("dtype")) && !setup.json("dtype").is_null() {
        return Err(setup.unsupported("dtype"));
    }
    let keys = operation.parameters().flat_map(|parameter| parameter.aliases());
    let configured = keys.map(|key| (key.to_owned(), setup.json(key).clone()));
    Ok(forward(setup, operation, Dialect::Keras, configured.collect()))
}

fn tensorflow_function(setup: &Setup) -> Result<Forward> {
    let symbol: String = setup.get("function")?;
    ensure!(!symbol.ends_with("einsum"), "Keras 2 saves tf.einsum without its operands");
    let short = OPTIONAL_MODULES
        .iter()
        .fold(symbol.as_str(), |rest, module| rest.strip_prefix(module).unwrap_or(rest));
    let operation = [&symbol, short].iter().find_map(|it| named(&format!("{SYMBOL_PREFIX}{it}")));
    let unknown = || error!(Unimplemented, "the function tf.{symbol} is not supported");
    Ok(forward(setup, operation.ok_or_else(unknown)?, Dialect::TensorFlow, Object::new()))
}

fn member(setup: &Setup) -> Result<Forward> {
    let name = setup.json(if setup.has("attr_name") { "attr_name" } else { "method_name" });
    Err(error!(Unimplemented, "{name} needs a ragged or sparse tensor, and Tenon's are dense"))
}

fn forward(
    setup: &Setup,
    operation: &'static Operation,
    dialect: Dialect,
    configured: Object,
) -> Forward {
    // An op may treat the batch as any other axis, as a reshape or a squeeze does.
    setup.keep_batch_size();
    let forward = Forward::general(move |call| {
        let operands = Operands::bind(operation.parameters(), dialect, &configured, call)?;
        Ok(operation.apply(&operands)?.into_iter().map(Value::from).collect())
    });
    forward.without_autocast()
}
