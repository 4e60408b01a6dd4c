//! What a session keeps for its host ops between runs, such as tables and random generators.
//!
//! A set of resources may have a *base*: another set, which no run uses any more. Each resource
//! then starts as a fork of the base's. A session goes back to the state of its base by starting a
//! new set on it.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::lock;

/// State that runs may change.
pub trait Resource: Any + Default + Send + Sync {
    /// A resource with the same contents, whose changes leave this one as it is. Large contents
    /// should be shared until they change.
    #[must_use]
    fn fork(&self) -> Self;
}

/// A session's resources, by their names and types.
#[derive(Default)]
pub struct Resources {
    own: Mutex<HashMap<String, HashMap<TypeId, AnyResource>>>,
    base: Option<Arc<Resources>>,
}

type AnyResource = Arc<dyn Any + Send + Sync>;

impl Resources {
    /// A set that starts with the contents of another, which must not change from now on.
    pub fn based_on(base: Arc<Self>) -> Self {
        Self { own: Mutex::default(), base: Some(base) }
    }

    /// The set that this one has started from.
    pub fn base(&self) -> Option<&Arc<Self>> {
        self.base.as_ref()
    }

    /// The resource of this type and name. It starts as the base's, or else as the type's default.
    pub fn get<T: Resource>(&self, name: &str) -> Arc<T> {
        self.get_or_add(name, || match &self.base {
            Some(base) => base.get::<T>(name).fork(),
            None => T::default(),
        })
    }

    /// The cache of this type and name, which starts as the type's default. No result depends on
    /// whether it is filled, so all sets on one base share it.
    pub fn cache<T: Any + Default + Send + Sync>(&self, name: &str) -> Arc<T> {
        match &self.base {
            Some(base) => base.cache(name),
            None => self.get_or_add(name, T::default),
        }
    }

    /// Forgets its own resources of a name.
    pub fn remove(&self, name: &str) {
        let removed = lock(&self.own).remove(name);
        // Freeing takes a while, so it is done after the lock is released.
        drop(removed);
    }

    fn get_or_add<T: Any + Send + Sync>(&self, name: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let mut by_name = lock(&self.own);
        let by_type = by_name.entry(name.to_owned()).or_default();
        let resource = by_type.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(make())).clone();
        resource.downcast().expect("the key holds the type")
    }
}
