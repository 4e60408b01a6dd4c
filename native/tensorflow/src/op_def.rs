//! What an op or a function takes and gives, and TensorFlow's registry of ops.
//!
//! One *argument* of an op may stand for several tensors: for a number of them that an attribute
//! gives, or for one of each type in a list.

use std::sync::{Arc, LazyLock, OnceLock};

use prost::Message;
use tenon_core::{Result, ensure, error};
use tenon_formats::DataType;
use tenon_formats::proto::{self, ArgDef};

use crate::Attr;
use crate::attr::{self, AttrKind, Attrs, FromAttr};

/// The most tensors in one argument. A few bytes in a file could otherwise ask for billions.
const MAX_LIST_LENGTH: usize = 1 << 18;

/// A serialized `OpList` of all that TensorFlow registers.
pub static OP_LIST: &[u8] = include_bytes!("generated/ops.pb");

/// A serialized `OpList` of what TensorFlow Text and YDF's decision forests add to those.
static EXTENSION_OP_LIST: &[u8] = include_bytes!("generated/extension_ops.pb");

/// The definition of an op, or the signature of a function.
#[derive(Debug)]
pub struct OpDef {
    pub inputs: Vec<ArgDef>,
    pub outputs: Vec<ArgDef>,
    pub attrs: Vec<AttrDef>,
    /// Whether its results depend on more than its inputs, or it has an effect.
    pub is_stateful: bool,
}

/// One of the attributes that an op has.
#[derive(Debug)]
pub struct AttrDef {
    pub name: String,
    pub kind: AttrKind,
    pub default: Option<Attr>,
    /// The least value of a number, or the least length of a list.
    pub minimum: Option<i64>,
    /// The values that it may have, as a list, unless it may have any.
    pub allowed: Option<Attr>,
}

impl From<proto::OpDef> for OpDef {
    fn from(op: proto::OpDef) -> Self {
        let attr = |attr: proto::AttrDef| AttrDef {
            name: attr.name,
            kind: AttrKind::parse(&attr.r#type),
            default: attr.default_value.map(Attr::from),
            minimum: attr.has_minimum.then_some(attr.minimum),
            allowed: attr.allowed_values.map(Attr::from),
        };
        let attrs = op.attr.into_iter().map(attr).collect();
        Self { inputs: op.input_arg, outputs: op.output_arg, attrs, is_stateful: op.is_stateful }
    }
}

/// One op of TensorFlow's registry, decoded when it is first asked for.
struct RegisteredOp {
    name: &'static [u8],
    encoded: &'static [u8],
    decoded: OnceLock<Arc<OpDef>>,
}

/// The ops of both lists, sorted by name. Decoding them all would slow every start.
static REGISTRY: LazyLock<Vec<RegisteredOp>> = LazyLock::new(|| {
    let mut registry = Vec::new();
    for mut remaining_ops in [OP_LIST, EXTENSION_OP_LIST] {
        while let Some(encoded) = take_field(&mut remaining_ops) {
            let mut fields = encoded;
            let name = take_field(&mut fields).expect("an op's first field is its name");
            registry.push(RegisteredOp { name, encoded, decoded: OnceLock::new() });
        }
    }
    // Each list is sorted already, so this only merges them.
    registry.sort_by_key(|op| op.name);
    registry
});

/// Takes a string or a nested message off the front of a message, and returns its contents.
fn take_field(message: &mut &'static [u8]) -> Option<&'static [u8]> {
    // A protobuf field of this kind is a tag, a length and the contents. The tags that are read
    // here have one byte.
    let _tag = message.split_off_first()?;
    let length = prost::decode_length_delimiter(&mut *message).ok()?;
    message.split_off(..length)
}

/// The names of all the ops that TensorFlow, TensorFlow Text and YDF register, in order.
pub fn registered_ops() -> impl Iterator<Item = &'static str> {
    REGISTRY.iter().filter_map(|op| str::from_utf8(op.name).ok())
}

impl OpDef {
    /// The op that TensorFlow registers under this name.
    pub fn registered(name: &str) -> Option<Arc<Self>> {
        let position = REGISTRY.binary_search_by_key(&name.as_bytes(), |op| op.name).ok()?;
        let op = &REGISTRY[position];
        let decode = || proto::OpDef::decode(op.encoded).expect("the table is well formed");
        Some(op.decoded.get_or_init(|| Arc::new(decode().into())).clone())
    }

    pub fn attr_def(&self, name: &str) -> Option<&AttrDef> {
        self.attrs.iter().find(|attr| attr.name == name)
    }

    /// An attribute as given, or else its default.
    pub fn attr<'a, T: FromAttr<'a>>(&'a self, given: &'a Attrs, name: &str) -> Result<T> {
        let attr = attr::find(given, name)
            .or_else(|| self.attr_def(name)?.default.as_ref())
            .ok_or_else(|| error!(InvalidArgument, "attribute '{name}' is missing"))?;
        T::from_attr(attr)
            .ok_or_else(|| error!(InvalidArgument, "attribute '{name}' cannot be {attr:?}"))
    }

    /// The types of the tensors that one argument stands for, given these attributes.
    pub fn arg_types(&self, arg: &ArgDef, attrs: &Attrs) -> Result<Vec<DataType>> {
        if !arg.type_list_attr.is_empty() {
            let types: Vec<_> = self.attr(attrs, &arg.type_list_attr)?;
            self.check_list_length(arg, &arg.type_list_attr, types.len())?;
            return Ok(types);
        }

        let data_type = match arg.type_attr.as_str() {
            // The type is fixed. A reference type counts as the type that it refers to.
            "" => DataType(arg.r#type).dereferenced(),
            type_attr => self.attr(attrs, type_attr)?,
        };
        if arg.number_attr.is_empty() {
            return Ok(vec![data_type]);
        }
        let length = self.attr(attrs, &arg.number_attr)?;
        self.check_list_length(arg, &arg.number_attr, length)?;
        Ok(vec![data_type; length])
    }

    /// Checks the length that the attribute `length_attr` gives an argument.
    fn check_list_length(&self, arg: &ArgDef, length_attr: &str, length: usize) -> Result<()> {
        let least = self.attr_def(length_attr).and_then(|attr| attr.minimum).unwrap_or(0);
        let fits = length <= MAX_LIST_LENGTH && length as i64 >= least;
        ensure!(fits, "'{}' takes {least} to {MAX_LIST_LENGTH} tensors, not {length}", arg.name);
        Ok(())
    }

    /// The types of all the tensors that these arguments stand for.
    pub fn types(&self, args: &[ArgDef], attrs: &Attrs) -> Result<Vec<DataType>> {
        let mut types = Vec::new();
        for arg in args {
            types.extend(self.arg_types(arg, attrs)?);
        }
        Ok(types)
    }
}
