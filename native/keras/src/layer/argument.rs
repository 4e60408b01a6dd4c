//! The arguments of a layer's call, in which tensors and plain values are mixed.

use std::collections::BTreeMap;

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;

use crate::config::Json;

/// A tensor that flows between layers.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub tensor: Expr<'a>,
    /// Which of its time steps are not padding. It usually lacks the tensor's last axis.
    pub mask: Option<Expr<'a>>,
}

/// One argument. `T` is what stands for a tensor: a reference in a config, or a [`Value`].
#[derive(Clone)]
pub enum Argument<T> {
    Tensor(T),
    /// Anything with no tensor in it, as the config has it.
    Plain(Json),
    /// A list with a tensor somewhere in it.
    List(Vec<Argument<T>>),
    /// A dict with a tensor somewhere in it.
    Dict(BTreeMap<String, Argument<T>>),
}

/// All the arguments of a call. Keras 2 gives only the first by position.
#[derive(Clone)]
pub struct Arguments<T> {
    pub positional: Vec<Argument<T>>,
    pub keywords: BTreeMap<String, Argument<T>>,
}

impl<'a> From<Expr<'a>> for Value<'a> {
    fn from(tensor: Expr<'a>) -> Self {
        Self { tensor, mask: None }
    }
}

impl<T: Copy> Argument<T> {
    /// One tensor as itself, and any other number as a list.
    pub fn of_tensors(tensors: &[T]) -> Self {
        match tensors {
            [only] => Self::Tensor(*only),
            _ => Self::List(tensors.iter().copied().map(Self::Tensor).collect()),
        }
    }

    /// Whether it is Python's `None`.
    pub fn is_none(&self) -> bool {
        matches!(self, Self::Plain(Json::Null))
    }

    /// Its tensors, in the order in which Keras flattens it.
    pub fn tensors(&self) -> Vec<T> {
        match self {
            Self::Tensor(tensor) => vec![*tensor],
            Self::Plain(_) => Vec::new(),
            Self::List(elements) => elements.iter().flat_map(Self::tensors).collect(),
            Self::Dict(fields) => fields.values().flat_map(Self::tensors).collect(),
        }
    }

    /// Its tensors, constants and `None`s, in the same order. A list of numbers is one constant.
    pub fn leaves(&self) -> Vec<Self> {
        let leaves_of = |json: &Json| Self::Plain(json.clone()).leaves();
        match self {
            Self::List(elements) => elements.iter().flat_map(Self::leaves).collect(),
            Self::Dict(fields) => fields.values().flat_map(Self::leaves).collect(),
            Self::Plain(json @ Json::Array(elements)) if !is_array(json) => {
                elements.iter().flat_map(leaves_of).collect()
            }
            Self::Plain(json @ Json::Object(fields)) if !is_serialized(json) => {
                fields.values().flat_map(leaves_of).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// The same structure, with each tensor replaced.
    pub fn try_map<U>(&self, replace: &impl Fn(T) -> Result<U>) -> Result<Argument<U>> {
        Ok(match self {
            Self::Tensor(tensor) => Argument::Tensor(replace(*tensor)?),
            Self::Plain(json) => Argument::Plain(json.clone()),
            Self::List(elements) => Argument::List(map_list(elements, replace)?),
            Self::Dict(fields) => Argument::Dict(map_dict(fields, replace)?),
        })
    }
}

impl<T: Copy> Arguments<T> {
    /// The arguments of a call on these tensors and nothing else.
    pub fn of_tensors(tensors: &[T]) -> Self {
        Self { positional: vec![Argument::of_tensors(tensors)], keywords: BTreeMap::new() }
    }

    /// The tensors of the positional arguments, and then those of the others.
    pub fn tensors(&self) -> Vec<T> {
        self.positional.iter().chain(self.keywords.values()).flat_map(Argument::tensors).collect()
    }

    /// The same arguments, with each tensor replaced.
    pub fn try_map<U>(&self, replace: &impl Fn(T) -> Result<U>) -> Result<Arguments<U>> {
        let positional = map_list(&self.positional, replace)?;
        Ok(Arguments { positional, keywords: map_dict(&self.keywords, replace)? })
    }
}

fn map_list<T: Copy, U>(
    elements: &[Argument<T>],
    replace: &impl Fn(T) -> Result<U>,
) -> Result<Vec<Argument<U>>> {
    elements.iter().map(|element| element.try_map(replace)).collect()
}

fn map_dict<T: Copy, U>(
    fields: &BTreeMap<String, Argument<T>>,
    replace: &impl Fn(T) -> Result<U>,
) -> Result<BTreeMap<String, Argument<U>>> {
    fields.iter().map(|(key, field)| Ok((key.clone(), field.try_map(replace)?))).collect()
}

/// Whether it is a scalar or nested lists of scalars, and not a list of tensors or `None`s.
fn is_array(json: &Json) -> bool {
    match json {
        Json::Array(elements) => elements.first().is_some_and(is_array),
        Json::Null | Json::Object(_) => false,
        _ => true,
    }
}

/// Whether it stands for a Python object such as a tensor, and not for a dict.
fn is_serialized(json: &Json) -> bool {
    json["class_name"].is_string() || json["type"] == "ndarray"
}
