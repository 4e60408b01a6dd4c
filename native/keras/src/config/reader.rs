//! Reading a layer's arguments, and noticing those that nothing has read.
//!
//! An argument that Tenon does not know may change what a layer computes. So each one has to be
//! read, or be declared irrelevant, and the rest are refused.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tenon_core::{Error, Result, error};

use super::{FromJson, Json, Object, OneOrMore, Size, brief};

/// Arguments with these endings matter only before or during training, in whatever layer.
const TRAINING_SUFFIXES: [&str; 4] = ["initializer", "regularizer", "constraint", "seed"];

/// A layer's arguments. One that is `null` counts as absent.
pub struct Config {
    arguments: Object,
    read_keys: RefCell<BTreeSet<String>>,
}

impl Config {
    pub fn new(arguments: Object) -> Self {
        Self { arguments, read_keys: RefCell::default() }
    }

    /// An argument as it is written, or `null`.
    pub fn json(&self, key: &str) -> &Json {
        self.ignore(&[key]);
        self.arguments.get(key).unwrap_or(&Json::Null)
    }

    /// An argument that may be absent.
    pub fn optional<T: FromJson>(&self, key: &str) -> Result<Option<T>> {
        FromJson::from_json(self.json(key)).ok_or_else(|| self.unsupported(key))
    }

    /// An argument that must be there.
    pub fn get<T: FromJson>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| error!(InvalidArgument, "it lacks the argument '{key}'"))
    }

    /// An argument, or the value that Keras used before it had that argument.
    pub fn get_or<T: FromJson>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    /// A boolean that is false unless it is given.
    pub fn flag(&self, key: &str) -> Result<bool> {
        self.get_or(key, false)
    }

    /// A positive integer.
    pub fn size(&self, key: &str) -> Result<i64> {
        self.get(key).map(|Size(size)| size)
    }

    /// A positive integer for each of `rank` axes. One number stands for all of them.
    pub fn sizes(&self, key: &str, rank: usize) -> Result<Vec<i64>> {
        match &self.get::<OneOrMore<Size>>(key)?.0[..] {
            [Size(size)] => Ok(vec![*size; rank]),
            sizes if sizes.len() == rank => Ok(sizes.iter().map(|size| size.0).collect()),
            _ => Err(self.unsupported(key)),
        }
    }

    /// As [`Self::sizes`], with a default that also gives the rank.
    pub fn sizes_or(&self, key: &str, default: &[i64]) -> Result<Vec<i64>> {
        if self.json(key).is_null() { Ok(default.to_vec()) } else { self.sizes(key, default.len()) }
    }

    /// A list of axes, which may be written as one axis. The default is the last axis.
    pub fn axes(&self, key: &str) -> Result<Vec<i64>> {
        Ok(self.get_or(key, OneOrMore(vec![-1]))?.0)
    }

    /// The meaning of a string that is one of a few. The first is the default.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(name) = self.optional::<String>(key)? else { return Ok(choices[0].1) };
        let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| self.unsupported(key))
    }

    /// Refuses an argument unless it is absent or has this value.
    pub fn require<T: FromJson + PartialEq>(&self, key: &str, supported: T) -> Result<()> {
        match self.optional::<T>(key)? {
            Some(given) if given != supported => Err(self.unsupported(key)),
            _ => Ok(()),
        }
    }

    /// Declares that these arguments have no effect on inference.
    pub fn ignore(&self, keys: &[&str]) {
        self.read_keys.borrow_mut().extend(keys.iter().map(|&key| key.to_owned()));
    }

    /// Whether an argument is written, even if as `null`. This does not count as reading it.
    pub fn has(&self, key: &str) -> bool {
        self.arguments.contains_key(key)
    }

    /// The error for an argument whose value Tenon cannot use.
    pub fn unsupported(&self, key: &str) -> Error {
        error!(Unimplemented, "{key}={} is not supported", brief(self.json(key)))
    }

    /// The arguments that were neither read nor declared irrelevant.
    pub fn unknown_keys(&self) -> Vec<&str> {
        let read_keys = self.read_keys.borrow();
        let is_known = |key: &str| {
            read_keys.contains(key) || TRAINING_SUFFIXES.iter().any(|end| key.ends_with(end))
        };
        self.arguments.keys().map(String::as_str).filter(|key| !is_known(key)).collect()
    }
}
