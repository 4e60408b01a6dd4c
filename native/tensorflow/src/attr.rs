//! The values of nodes' attributes: their kinds, their conversion from and to TensorFlow's protobuf
//! messages, and reading them as Rust types.

use std::hash::{Hash, Hasher};
use std::{fmt, mem, slice};

use prost::Message;
use tenon_core::{DType, Result, Shape, Tensor, error};

use tenon_formats::proto::{AttrEntry, AttrValue, ListValue, NameAttrList};
use tenon_formats::{DataType, Literal};

/// Attributes by name. There are few, so a list is the smallest and the fastest map.
pub type Attrs = Vec<(String, Attr)>;

/// The value of one of a node's attributes.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Attr {
    Int(i64),
    Float(f32),
    Bool(bool),
    String(Vec<u8>),
    Type(DataType),
    Shape(Shape),
    Tensor(Box<Literal>),
    Function(Box<FunctionRef>),
    /// It occurs in a function's body, and stands for the call's attribute of this name.
    Placeholder(String),
    /// Values of one of the kinds above.
    List(Vec<Attr>),
    /// No value, or one of a kind that is newer than Tenon.
    None,
}

/// A function of the graph's library, with values for its own attributes.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct FunctionRef {
    pub name: String,
    pub attrs: Vec<(String, Attr)>,
}

/// The kind of value that an op's definition demands of an attribute.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum AttrKind {
    Int,
    Float,
    Bool,
    String,
    Type,
    Shape,
    Tensor,
    Function,
    List(Box<AttrKind>),
    /// A kind that Tenon does not know, as it was spelled. No value is of it.
    Unknown(String),
}

impl AttrKind {
    /// How a definition spells each kind that is not a list.
    const SPELLINGS: [(&str, Self); 8] = [
        ("int", Self::Int),
        ("float", Self::Float),
        ("bool", Self::Bool),
        ("string", Self::String),
        ("type", Self::Type),
        ("shape", Self::Shape),
        ("tensor", Self::Tensor),
        ("func", Self::Function),
    ];

    /// Reads a kind such as `int` or `list(shape)`. Lists do not nest.
    pub fn parse(spelling: &str) -> Self {
        let single = |spelling: &str| {
            let known = Self::SPELLINGS.into_iter().find(|(own, _)| *own == spelling);
            known.map_or_else(|| Self::Unknown(spelling.to_owned()), |(_, kind)| kind)
        };
        match spelling.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')')) {
            Some(element) => Self::List(Box::new(single(element))),
            None => single(spelling),
        }
    }

    /// The kind of a value or of a list's elements, if that shows one.
    pub(crate) fn of(attr: &Attr) -> Option<Self> {
        let first = attr.elements().first()?;
        let single =
            Self::SPELLINGS.into_iter().map(|(_, kind)| kind).find(|kind| kind.admits(first))?;
        Some(if matches!(attr, Attr::List(_)) { Self::List(Box::new(single)) } else { single })
    }

    /// Whether a value is of this kind.
    pub fn admits(&self, attr: &Attr) -> bool {
        match (self, attr) {
            (Self::List(kind), Attr::List(list)) => list.iter().all(|element| kind.admits(element)),
            (Self::Int, Attr::Int(_))
            | (Self::Float, Attr::Float(_))
            | (Self::Bool, Attr::Bool(_))
            | (Self::String, Attr::String(_))
            | (Self::Type, Attr::Type(_))
            | (Self::Shape, Attr::Shape(_))
            | (Self::Tensor, Attr::Tensor(_))
            | (Self::Function, Attr::Function(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for AttrKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(f, "list({element})"),
            Self::Unknown(spelling) => f.write_str(spelling),
            single => {
                let known = Self::SPELLINGS.into_iter().find(|(_, kind)| kind == single);
                f.write_str(known.expect("every other kind has a spelling").0)
            }
        }
    }
}

impl Attr {
    /// Reads a serialized `AttrValue`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let unparseable = |_| error!(InvalidArgument, "Unparseable AttrValue proto");
        Ok(AttrValue::decode(bytes).map_err(unparseable)?.into())
    }

    /// The value as a serialized `AttrValue`.
    pub fn export(&self) -> Vec<u8> {
        self.to_proto().encode_to_vec()
    }

    /// The elements of a list, or else the one value.
    pub fn elements(&self) -> &[Self] {
        if let Self::List(list) = self { list } else { slice::from_ref(self) }
    }

    /// The functions that it names.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &FunctionRef> {
        self.elements().iter().filter_map(FromAttr::from_attr)
    }

    /// The names of those functions, and of the functions in their own attributes.
    pub(crate) fn function_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for function in self.functions() {
            names.push(function.name.as_str());
            names.extend(function.attrs.iter().flat_map(|(_, attr)| attr.function_names()));
        }
        names
    }

    /// How many levels of lists and functions it has.
    pub(crate) fn depth(&self) -> usize {
        let deepest_element = match self {
            Self::List(list) => list.iter().map(Self::depth).max(),
            Self::Function(function) => function.attrs.iter().map(|(_, attr)| attr.depth()).max(),
            _ => None,
        };
        deepest_element.map_or(0, |depth| depth + 1)
    }

    fn of_function(NameAttrList { name, attr }: NameAttrList) -> Self {
        Self::Function(Box::new(FunctionRef { name, attrs: decode(attr) }))
    }

    /// The message has a field for each kind, and a well-formed list uses only one of them.
    fn of_list(list: ListValue) -> Self {
        let mut attrs = Vec::new();
        attrs.extend(list.s.into_iter().map(Self::String));
        attrs.extend(list.i.into_iter().map(Self::Int));
        attrs.extend(list.f.into_iter().map(Self::Float));
        attrs.extend(list.b.into_iter().map(Self::Bool));
        attrs.extend(list.r#type.into_iter().map(|code| Self::Type(DataType(code))));
        attrs.extend(list.shape.iter().map(|shape| Self::Shape(shape.into())));
        attrs.extend(list.tensor.into_iter().map(|tensor| Self::Tensor(Box::new(tensor.into()))));
        attrs.extend(list.func.into_iter().map(Self::of_function));
        // A graph keeps many lists of one element, so spare capacity would add up.
        attrs.shrink_to_fit();
        Self::List(attrs)
    }

    fn to_proto(&self) -> AttrValue {
        let mut value = AttrValue::default();
        match self {
            Self::Int(int) => value.i = Some(*int),
            Self::Float(float) => value.f = Some(*float),
            Self::Bool(truth) => value.b = Some(*truth),
            Self::String(bytes) => value.s = Some(bytes.clone()),
            Self::Type(data_type) => value.r#type = Some(data_type.0),
            Self::Shape(shape) => value.shape = Some(Box::new(shape.into())),
            Self::Tensor(literal) => value.tensor = Some(Box::new(literal.to_proto())),
            Self::Function(function) => {
                let name = function.name.clone();
                value.func = Some(Box::new(NameAttrList { name, attr: encode(&function.attrs) }));
            }
            Self::Placeholder(name) => value.placeholder = Some(name.clone()),
            Self::List(attrs) => value.list = Some(Box::new(Self::list_to_proto(attrs))),
            Self::None => {}
        }
        value
    }

    fn list_to_proto(attrs: &[Self]) -> ListValue {
        let mut list = ListValue::default();
        for element in attrs.iter().map(Self::to_proto) {
            list.i.extend(element.i);
            list.f.extend(element.f);
            list.b.extend(element.b);
            list.s.extend(element.s);
            list.r#type.extend(element.r#type);
            list.shape.extend(element.shape.map(|shape| *shape));
            list.tensor.extend(element.tensor.map(|tensor| *tensor));
            list.func.extend(element.func.map(|function| *function));
        }
        list
    }
}

/// Tensors all have the same hash.
impl Hash for Attr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        mem::discriminant(self).hash(hasher);
        match self {
            Self::Int(int) => int.hash(hasher),
            Self::Float(float) => float.to_bits().hash(hasher),
            Self::Bool(truth) => truth.hash(hasher),
            Self::String(bytes) => bytes.hash(hasher),
            Self::Type(data_type) => data_type.hash(hasher),
            Self::Shape(shape) => shape.hash(hasher),
            Self::Function(function) => (&function.name, &function.attrs).hash(hasher),
            Self::Placeholder(name) => name.hash(hasher),
            Self::List(list) => list.hash(hasher),
            Self::Tensor(_) | Self::None => {}
        }
    }
}

impl From<AttrValue> for Attr {
    fn from(value: AttrValue) -> Self {
        match value {
            AttrValue { i: Some(int), .. } => Self::Int(int),
            AttrValue { f: Some(float), .. } => Self::Float(float),
            AttrValue { b: Some(truth), .. } => Self::Bool(truth),
            AttrValue { s: Some(bytes), .. } => Self::String(bytes),
            AttrValue { r#type: Some(code), .. } => Self::Type(DataType(code)),
            AttrValue { shape: Some(shape), .. } => Self::Shape((&*shape).into()),
            AttrValue { tensor: Some(tensor), .. } => Self::Tensor(Box::new((*tensor).into())),
            AttrValue { func: Some(function), .. } => Self::of_function(*function),
            AttrValue { placeholder: Some(name), .. } => Self::Placeholder(name),
            AttrValue { list: Some(list), .. } => Self::of_list(*list),
            _ => Self::None,
        }
    }
}

impl From<Tensor> for Attr {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(Box::new(tensor.into()))
    }
}

/// Implements `From` for an attribute, from lines of the form `type => constructor`.
macro_rules! into_attr {
    ($($type:ty => $constructor:expr,)+) => {$(
        impl From<$type> for Attr {
            fn from(value: $type) -> Self {
                $constructor(value.into())
            }
        }
    )+};
}

into_attr! {
    i64 => Attr::Int,
    f32 => Attr::Float,
    bool => Attr::Bool,
    &str => Attr::String,
    DType => Attr::Type,
    DataType => Attr::Type,
    Shape => Attr::Shape,
}

impl<T: Into<Self>> FromIterator<T> for Attr {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::List(elements.into_iter().map(T::into).collect())
    }
}

/// The attributes in a message's map, sorted by name.
pub fn decode(entries: Vec<AttrEntry>) -> Attrs {
    let decode = |entry: AttrEntry| (entry.key, entry.value.map_or(Attr::None, Attr::from));
    let mut attrs: Attrs = entries.into_iter().map(decode).collect();
    attrs.shrink_to_fit();
    // Writers emit a map's entries in any order, and equal functions must compare equal.
    attrs.sort_by(|a, b| a.0.cmp(&b.0));
    attrs
}

/// Attributes as a message's map.
pub fn encode(attrs: &Attrs) -> Vec<AttrEntry> {
    let encode =
        |(key, attr): &(String, Attr)| AttrEntry { key: key.clone(), value: Some(attr.to_proto()) };
    attrs.iter().map(encode).collect()
}

/// The attribute of this name, if it is given.
pub fn find<'a>(attrs: &'a Attrs, name: &str) -> Option<&'a Attr> {
    attrs.iter().find(|(key, _)| key == name).map(|(_, attr)| attr)
}

/// A Rust type that one kind of attribute is read as.
pub trait FromAttr<'a>: Sized {
    /// The value, or `None` if the attribute is of another kind or out of the type's range.
    fn from_attr(attr: &'a Attr) -> Option<Self>;
}

/// Implements [`FromAttr`] from lines of the form `type: pattern => value`.
macro_rules! from_attr {
    ($($type:ty: $pattern:pat => $value:expr,)+) => {$(
        impl<'a> FromAttr<'a> for $type {
            fn from_attr(attr: &'a Attr) -> Option<Self> {
                if let $pattern = attr { $value } else { None }
            }
        }
    )+};
}

from_attr! {
    i64: Attr::Int(int) => Some(*int),
    usize: Attr::Int(int) => usize::try_from(*int).ok(),
    f32: Attr::Float(float) => Some(*float),
    bool: Attr::Bool(truth) => Some(*truth),
    &'a str: Attr::String(bytes) => str::from_utf8(bytes).ok(),
    &'a [u8]: Attr::String(bytes) => Some(bytes),
    // A reference type, such as `DT_FLOAT_REF`, is read as the type that it refers to.
    DataType: Attr::Type(data_type) => Some(data_type.dereferenced()),
    Shape: Attr::Shape(shape) => Some(shape.clone()),
    &'a Literal: Attr::Tensor(literal) => Some(literal),
    &'a FunctionRef: Attr::Function(function) => Some(function),
}

impl<'a> FromAttr<'a> for &'a Attr {
    fn from_attr(attr: &'a Attr) -> Option<Self> {
        Some(attr)
    }
}

impl<'a, T: FromAttr<'a>> FromAttr<'a> for Vec<T> {
    fn from_attr(attr: &'a Attr) -> Option<Self> {
        match attr {
            Attr::List(list) => list.iter().map(T::from_attr).collect(),
            // Early versions of TensorFlow wrote an empty list as no value at all.
            Attr::None => Some(Vec::new()),
            _ => None,
        }
    }
}
