//! What a host op may use beside its inputs.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::{FedPaths, FileAccess, lock};

/// The session and the run of a [`HostOp`](crate::op::HostOp).
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// What the session keeps for its ops.
    pub resources: &'a Resources,
    /// Where ops keep their changes to those, until the run has succeeded.
    pub transaction: &'a crate::Transaction,
    /// The files that the session's owner allows.
    pub files: &'a FileAccess,
    /// The files that the run's feeds name.
    pub fed: FedPaths<'a>,
}

/// State that lasts as long as a session, such as tables and random generators.
#[derive(Default)]
pub struct Resources(Mutex<HashMap<(TypeId, String), Resource>>);

type Resource = Arc<dyn Any + Send + Sync>;

impl Resources {
    /// The resource of this type and name, which starts out as the type's default.
    pub fn get<T: Any + Default + Send + Sync>(&self, name: &str) -> Arc<T> {
        let mut all = lock(&self.0);
        let resource = all.entry((TypeId::of::<T>(), name.to_owned()));
        let resource = resource.or_insert_with(|| Arc::new(T::default())).clone();
        resource.downcast().expect("the key holds the type")
    }
}
