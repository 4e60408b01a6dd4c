//! The objects behind opaque pointers, by ids that are never reused.
//!
//! A lookup clones the object's `Arc`, so an id may be deleted while a call uses its object.

use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use dashmap::DashMap;
use tenon_engine::{Error, Result, error};

use super::class::JavaClass;
use super::env::{Env, Object};
use super::pointer::{Fresh, Ptr};
use super::values::{Argument, JavaType, Outcome};

/// The number of a table's shards. By default `DashMap` derives it from the process's CPU quota,
/// and reading that slows the start.
const SHARDS: usize = 16;

/// A type whose objects Java holds by their ids.
pub trait Held: JavaClass + Send + Sync + Sized {
    fn table() -> &'static Table<Self>;
}

/// Implements [`Held`] from lines of the form `type => "class in the package c_api"`.
macro_rules! held_types {
    ($($type:ty => $name:literal,)+) => {$(
        $crate::javacpp::java_classes! { $type => $name, }

        impl $crate::javacpp::Held for $type {
            fn table() -> &'static $crate::javacpp::Table<Self> {
                static TABLE: $crate::javacpp::Table<$type> = $crate::javacpp::Table::new(1);
                &TABLE
            }
        }
    )+};
}
pub(crate) use held_types;

/// The objects of one type.
pub struct Table<T> {
    objects: LazyLock<DashMap<u64, Arc<T>>>,
    last_id: AtomicU64,
    id_step: u64,
}

impl<T> Table<T> {
    /// A table whose ids are the multiples of a step.
    pub const fn new(id_step: u64) -> Self {
        let objects = LazyLock::new((|| DashMap::with_shard_amount(SHARDS)) as fn() -> _);
        Self { objects, last_id: AtomicU64::new(0), id_step }
    }

    /// Deletes the objects that are chosen.
    pub fn delete_if(&self, is_chosen: impl Fn(&T) -> bool) {
        self.objects.retain(|_, object| !is_chosen(object));
    }
}

impl<T: Held> Ptr<T> {
    /// Gives an object a new id, which Java must delete.
    pub fn new(object: T) -> Self {
        let Table { objects, last_id, id_step } = T::table();
        let id = last_id.fetch_add(*id_step, Ordering::Relaxed) + id_step;
        objects.insert(id, Arc::new(object));
        Self::at(id)
    }

    /// The object, unless it has been deleted.
    pub fn get(self) -> Result<Arc<T>> {
        let object = T::table().objects.get(&self.address).map(|entry| entry.clone());
        object.ok_or_else(|| self.stale())
    }

    /// Deletes the id, and returns its object.
    pub fn take(self) -> Result<Arc<T>> {
        let entry = T::table().objects.remove(&self.address);
        entry.map(|(_, object)| object).ok_or_else(|| self.stale())
    }

    fn stale(self) -> Error {
        let state = if self.address == 0 { "null or closed" } else { "closed" };
        error!(FailedPrecondition, "the {} is {state}", T::class().simple_name())
    }
}

/// The C API's way to delete an object. As there, null is ignored.
pub fn delete<T: Held>(pointer: Ptr<T>) -> Result<()> {
    if pointer.address != 0 {
        pointer.take()?;
    }
    Ok(())
}

impl<T: Held> JavaType for Arc<T> {
    type Raw = Object;

    fn descriptor() -> String {
        T::class().descriptor()
    }
}

impl<T: Held> Argument for Arc<T> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        // SAFETY: the descriptor is the same.
        unsafe { Ptr::<T>::from_java(env, object)? }.get()
    }
}

impl<T: Held> Fresh<T> {
    /// Points it at an object, which is deleted when the pointer is closed or collected.
    pub fn hold(&self, object: T) -> Result<()> {
        extern "C" fn deallocate<T: Held>(id: *mut c_void) {
            // The object may have been used up already, and there is nobody to tell of a failure.
            let _ = catch_unwind(|| Ptr::<T>::at(id.addr() as u64).take().is_ok());
        }
        self.pointer.own(Ptr::new(object).address, 1, deallocate::<T>)
    }
}

/// A result that is deleted when its pointer is closed or collected.
pub struct Owned<T>(pub T);

impl<T: Held> JavaType for Owned<T> {
    type Raw = Object;

    fn descriptor() -> String {
        T::class().descriptor()
    }
}

impl<T: Held> Outcome for Owned<T> {
    fn into_java(self, env: Env) -> Result<Object> {
        let fresh = Fresh::<T>::new(env)?;
        fresh.hold(self.0)?;
        Ok(fresh.pointer.object)
    }
}
