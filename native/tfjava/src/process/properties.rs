//! Tenon's system properties. A bad value gives an error that names its property.
//!
//! They have the forms that `dev.tenon` accepts, which reads them in Java.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use jni::objects::{JObject, JObjectArray, JString};
use jni::{Env, jni_sig, jni_str};
use tenon_engine::{Error, Result, error};

use super::with_java;

/// The properties as they were at one moment.
pub struct Properties {
    values: HashMap<String, String>,
    /// The JVM's count of processors, which follows a container's limits.
    pub processors: usize,
}

impl Properties {
    pub fn read() -> Result<Self> {
        with_java(|env| Ok(Self { values: read_values(env)?, processors: count_processors(env)? }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// A value without the spaces around it, unless it is empty.
    pub fn text(&self, property: &str) -> Option<&str> {
        self.values.get(property).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// A value of one of the engine's own types.
    pub fn parsed<T: FromStr<Err = Error>>(&self, property: &str) -> Result<Option<T>> {
        let parsed = self.text(property).map(T::from_str).transpose();
        parsed.map_err(|error| error.context(format_args!("the option {property}")))
    }

    /// A bare `-Dproperty` is true.
    pub fn flag(&self, property: &str) -> Result<Option<bool>> {
        self.convert(property, "true or false", |value| match &*value.to_lowercase() {
            "" | "1" | "true" => Some(true),
            "0" | "false" => Some(false),
            _ => None,
        })
    }

    pub fn count(&self, property: &str) -> Result<Option<usize>> {
        self.convert(property, "a whole number, 0 or more", |value| value.parse().ok())
    }

    pub fn amount(&self, property: &str) -> Result<Option<f64>> {
        let form = "a number such as 1000000 or 1e6, 0 or more";
        self.convert(property, form, |value| value.parse().ok().filter(|&amount| amount >= 0.0))
    }

    /// Files and folders, separated as on a class path.
    pub fn paths(&self, property: &str) -> Vec<PathBuf> {
        // An empty one would stand for the working folder, which nobody has named.
        let is_named = |path: &PathBuf| !path.to_string_lossy().trim().is_empty();
        self.values
            .get(property)
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(is_named)
            .collect()
    }

    /// The value as `convert` reads it. If that gives nothing, the error says what form is needed.
    pub fn convert<T>(
        &self,
        property: &str,
        form: &str,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.values.get(property) else { return Ok(None) };
        let bad_value = || error!(InvalidArgument, "{property} must be {form}, not '{value}'");
        convert(value.trim()).ok_or_else(bad_value).map(Some)
    }
}

fn read_values(env: &mut Env) -> jni::errors::Result<HashMap<String, String>> {
    let system = jni_str!("java/lang/System");
    let get_all = jni_sig!("()Ljava/util/Properties;");
    let all = env.call_static_method(system, jni_str!("getProperties"), get_all, &[])?.l()?;
    let names = env
        .call_method(&all, jni_str!("stringPropertyNames"), jni_sig!("()Ljava/util/Set;"), &[])?
        .l()?;
    let names =
        env.call_method(&names, jni_str!("toArray"), jni_sig!("()[Ljava/lang/Object;"), &[])?;
    let names = env.cast_local::<JObjectArray<JObject>>(names.l()?)?;

    let mut values = HashMap::new();
    for position in 0..names.len(env)? {
        env.with_local_frame(4, |env| -> jni::errors::Result<()> {
            let name = names.get_element(env, position)?;
            let name = env.cast_local::<JString>(name)?;
            let key = name.try_to_string(env)?;
            if key.starts_with("tenon.") || key.starts_with("os.") {
                let get = jni_sig!("(Ljava/lang/String;)Ljava/lang/String;");
                let value =
                    env.call_method(&all, jni_str!("getProperty"), get, &[(&name).into()])?.l()?;
                values.insert(key, env.cast_local::<JString>(value)?.try_to_string(env)?);
            }
            Ok(())
        })?;
    }
    Ok(values)
}

fn count_processors(env: &mut Env) -> jni::errors::Result<usize> {
    let class = jni_str!("java/lang/Runtime");
    let get_runtime = jni_sig!("()Ljava/lang/Runtime;");
    let runtime = env.call_static_method(class, jni_str!("getRuntime"), get_runtime, &[])?.l()?;
    Ok(env.call_method(&runtime, jni_str!("availableProcessors"), jni_sig!("()I"), &[])?.i()?
        as usize)
}
