//! The arguments of one use of an operation, by the names of its parameters.

use std::collections::BTreeMap;

use tenon_core::{DType, Error, Result, ensure, error, refuse};
use tenon_tensorflow::expr::{Builder, Expr};

use super::promotion::{common_type, to_float};
use crate::config::{FromJson, Json, Object, OneOrMore, Origin, brief};
use crate::formulas::{rank_of, stack};
use crate::layer::{Argument, Call};
use crate::literal::{literal, natural_type};

pub type Operand<'a> = Argument<Expr<'a>>;

/// A parameter's names, as in `axis|dim`. Formulas use the first.
///
/// A leading `~` says that it has no effect on the result, and a leading `*` that it takes all the
/// remaining positional arguments as a list. With `**` it takes all other keywords as a dict.
#[derive(Clone, Copy)]
pub struct Parameter(pub &'static str);

/// Whose rules for types and defaults apply.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Keras,
    TensorFlow,
}

/// The arguments that are given and are not `None`.
pub struct Operands<'a> {
    pub builder: &'a Builder,
    pub origin: Origin,
    /// The name of the operation's own node.
    pub path: String,
    dialect: Dialect,
    slots: Vec<(Parameter, Option<Operand<'a>>)>,
}

impl Parameter {
    pub fn aliases(self) -> impl Iterator<Item = &'static str> {
        self.0.trim_start_matches(['~', '*']).split('|')
    }

    pub fn is_called(self, name: &str) -> bool {
        self.aliases().any(|alias| alias == name)
    }

    fn name(self) -> &'static str {
        self.aliases().next().unwrap_or_default()
    }
}

impl<'a> Operands<'a> {
    /// Matches the arguments of a config and of a call with parameters.
    pub fn bind(
        parameters: impl Iterator<Item = Parameter>,
        dialect: Dialect,
        configured: &Object,
        call: &Call<'a>,
    ) -> Result<Self> {
        let arguments = call.all_arguments().try_map(&|value| Ok(value.tensor))?;
        let mut positional = arguments.positional.into_iter();
        let mut slots = Vec::new();
        for parameter in parameters {
            let given = if parameter.0.starts_with("**") {
                Some(Argument::Dict(BTreeMap::new()))
            } else if parameter.0.starts_with('*') {
                Some(Argument::List(positional.by_ref().collect()))
            } else {
                positional.next()
            };
            slots.push((parameter, given.filter(|it| !it.is_none())));
        }
        ensure!(positional.all(|it| it.is_none()), "its call has too many arguments");

        let configured =
            configured.iter().map(|(key, json)| (key.clone(), Argument::Plain(json.clone())));
        // `name` only names the node.
        let keywords = configured.chain(arguments.keywords);
        for (keyword, operand) in keywords.filter(|(key, it)| key != "name" && !it.is_none()) {
            let takes_it = |it: Parameter| it.is_called(&keyword) || it.0.starts_with("**");
            match slots.iter_mut().find(|(parameter, _)| takes_it(*parameter)) {
                Some((_, Some(Argument::Dict(others)))) => others.extend([(keyword, operand)]),
                Some((_, slot)) => *slot = Some(operand),
                None => refuse!("the argument '{keyword}' of its call is not known"),
            }
        }
        Ok(Self {
            builder: call.builder(),
            origin: call.origin(),
            path: call.path.clone(),
            dialect,
            slots,
        })
    }

    /// Whether it is an op of Keras 3, and not a function of TensorFlow.
    pub fn is_keras(&self) -> bool {
        self.dialect == Dialect::Keras
    }

    /// An argument. A formula that several rows share may ask for one that this row lacks.
    pub fn get(&self, name: &str) -> Option<&Operand<'a>> {
        self.slots.iter().find(|(parameter, _)| parameter.name() == name)?.1.as_ref()
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// An argument that must be there.
    pub fn operand(&self, name: &str) -> Result<&Operand<'a>> {
        self.get(name).ok_or_else(|| missing(name))
    }

    /// The first argument, as a tensor.
    pub fn first(&self) -> Result<Expr<'a>> {
        self.tensor(self.slots[0].0.name())
    }

    /// The first argument, as a tensor of floats.
    pub fn float(&self) -> Result<Expr<'a>> {
        self.first().map(to_float)
    }

    /// The first two arguments, in their common type.
    pub fn pair(&self) -> Result<(Expr<'a>, Expr<'a>)> {
        self.both(self.slots[0].0.name(), self.slots[1].0.name())
    }

    /// Two arguments, in their common type.
    pub fn both(&self, first: &str, second: &str) -> Result<(Expr<'a>, Expr<'a>)> {
        let both = self.promote(&[self.operand(first)?.clone(), self.operand(second)?.clone()])?;
        Ok((both[0], both[1]))
    }

    /// The elements of a list, in their common type. There is at least one.
    pub fn list(&self, name: &str) -> Result<Vec<Expr<'a>>> {
        let elements = elements_of(self.operand(name)?);
        ensure!(!elements.is_empty(), "its argument '{name}' is empty");
        self.promote(&elements)
    }

    /// An argument as a tensor, in its own type.
    pub fn tensor(&self, name: &str) -> Result<Expr<'a>> {
        Ok(self.promote(std::slice::from_ref(self.operand(name)?))?[0])
    }

    /// An argument as a tensor of a type.
    pub fn typed(&self, name: &str, dtype: DType) -> Result<Expr<'a>> {
        self.convert(self.operand(name)?, dtype)
    }

    /// An argument as an int32 tensor, such as a shape.
    pub fn indices(&self, name: &str) -> Result<Expr<'a>> {
        self.typed(name, DType::I32)
    }

    /// An argument that may be absent, in the type of x.
    pub fn like(&self, name: &str, x: Expr<'a>) -> Result<Option<Expr<'a>>> {
        self.get(name).map(|operand| self.convert(operand, x.dtype())).transpose()
    }

    /// An argument or its default, in the type of x.
    pub fn like_or(&self, name: &str, x: Expr<'a>, default: f64) -> Result<Expr<'a>> {
        self.like(name, x)?.map_or_else(|| literal(self.builder, &default.into(), x.dtype()), Ok)
    }

    /// An argument that is no tensor, and may be absent.
    pub fn optional<T: FromJson>(&self, name: &str) -> Result<Option<T>> {
        let read = |json| T::from_json(json).ok_or_else(|| self.unsupported(name));
        self.json(name)?.map(read).transpose()
    }

    /// An argument that is no tensor, and must be there.
    pub fn required<T: FromJson>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }

    /// An argument that is no tensor, or its default.
    pub fn or<T: FromJson>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    /// A boolean that is false unless it is given.
    pub fn flag(&self, name: &str) -> Result<bool> {
        self.or(name, false)
    }

    /// An integer or its default. It fits in int32, so that arithmetic on it cannot overflow.
    pub fn int_or(&self, name: &str, default: i64) -> Result<i64> {
        match self.ints(name)?.as_deref() {
            None => Ok(default),
            Some(&[only]) => Ok(only),
            Some(_) => Err(self.unsupported(name)),
        }
    }

    /// As [`Self::int_or`], for one that must be there.
    pub fn int(&self, name: &str) -> Result<i64> {
        self.operand(name).and_then(|_| self.int_or(name, 0))
    }

    /// One or more integers that fit in int32.
    pub fn ints(&self, name: &str) -> Result<Option<Vec<i64>>> {
        let ints = self.optional(name)?.map(|OneOrMore(ints)| ints);
        let fit = ints.iter().flatten().all(|&int: &i64| i32::try_from(int).is_ok());
        if fit { Ok(ints) } else { Err(self.unsupported(name)) }
    }

    /// The axes that the argument `axis` lists, or else all those of x.
    pub fn axes(&self, x: Expr) -> Result<Vec<i64>> {
        self.ints("axis")?.map_or_else(|| Ok((0..rank_of(x)? as i64).collect()), Ok)
    }

    /// x and the argument `axis`. Without that, NumPy works on the flattened x.
    pub fn along_axis(&self, x: Expr<'a>) -> Result<(Expr<'a>, i64)> {
        let flattens = self.is_keras() && !self.has("axis");
        Ok((if flattens { x.flatten() } else { x }, self.int_or("axis", 0)?))
    }

    /// The meaning of a string that is one of a few. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.optional::<String>(name)? else { return Ok(choices[0].1) };
        let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&given));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| self.unsupported(name))
    }

    /// Whether the argument `data_format` puts the channels before the spatial axes.
    pub fn is_channels_first(&self) -> Result<bool> {
        match self.or("data_format", "channels_last".to_owned())?.as_str() {
            "channels_last" | "NWC" | "NHWC" | "NDHWC" | "N...C" => Ok(false),
            "channels_first" | "NCW" | "NCHW" | "NCDHW" | "NC..." => Ok(true),
            _ => Err(self.unsupported("data_format")),
        }
    }

    /// The error for an argument whose value Tenon cannot use.
    pub fn unsupported(&self, name: &str) -> Error {
        match self.get(name) {
            Some(Argument::Plain(json)) => {
                error!(Unimplemented, "{name}={} is not supported", brief(json))
            }
            Some(_) => error!(Unimplemented, "its argument '{name}' must not be a tensor"),
            None => missing(name),
        }
    }

    /// An operand as a tensor of a type. A list with tensors in it is stacked.
    pub fn convert(&self, operand: &Operand<'a>, dtype: DType) -> Result<Expr<'a>> {
        match operand {
            Argument::Tensor(tensor) => Ok(tensor.cast(dtype)),
            Argument::Plain(json) => literal(self.builder, json, dtype),
            Argument::List(elements) if !elements.is_empty() => {
                let parts = elements.iter().map(|element| self.convert(element, dtype));
                Ok(stack(&parts.collect::<Result<Vec<_>>>()?, 0))
            }
            _ => refuse!("an argument that should be a tensor is none"),
        }
    }

    /// Operands as tensors of one type. In TensorFlow, constants take that of the first tensor.
    pub fn promote(&self, operands: &[Operand<'a>]) -> Result<Vec<Expr<'a>>> {
        let tensors = operands.iter().flat_map(Argument::tensors);
        let mut strong = Vec::from_iter(tensors.map(Expr::dtype));
        let mut weak = Vec::new();
        let constants_count = self.is_keras() || strong.is_empty();
        for operand in operands.iter().filter(|_| constants_count) {
            match operand {
                Argument::Plain(json @ Json::Number(_)) => weak.push(natural_type(json)),
                Argument::Plain(json) => strong.push(natural_type(json)),
                _ => {}
            }
        }
        let dtype = if constants_count { common_type(&strong, &weak) } else { strong[0] };
        operands.iter().map(|operand| self.convert(operand, dtype)).collect()
    }

    fn json(&self, name: &str) -> Result<Option<&Json>> {
        match self.get(name) {
            Some(Argument::Plain(json)) => Ok(Some(json)),
            Some(_) => Err(self.unsupported(name)),
            None => Ok(None),
        }
    }
}

/// The elements of a list. Anything else is its own only element.
pub fn elements_of<'a>(operand: &Operand<'a>) -> Vec<Operand<'a>> {
    match operand {
        Argument::List(elements) => elements.clone(),
        Argument::Plain(Json::Array(all)) => all.iter().cloned().map(Argument::Plain).collect(),
        other => vec![other.clone()],
    }
}

fn missing(name: &str) -> Error {
    error!(InvalidArgument, "it lacks the argument '{name}'")
}
