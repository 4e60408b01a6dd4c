//! `Thread.interrupt()`, which Java has no way to tell native code of.

use std::cell::RefCell;

use jni::errors::Result as JniResult;
use jni::objects::JObject;
use jni::refs::Global;
use jni::{Env, JavaVM, jni_sig, jni_str};
use tenon_core::{Result, stack};
use tenon_runtime::Poll;

type Thread = Global<JObject<'static>>;

thread_local! {
    /// The Java thread that this one works for, if it is not Java's own.
    static CALLER: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// For a run that starts now. Java has looked at the thread's status before calling.
#[inline]
pub fn poll() -> Poll {
    Poll::new(|| with_java(is_interrupted).unwrap_or(false))
}

/// As [`stack::with_room`], and runs that are moved to another thread still see interrupts.
#[inline]
pub fn with_room<T: Send>(bytes: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if stack::has_room(bytes) {
        return work();
    }
    let caller = with_java(|env| {
        let thread = current_thread(env)?;
        env.new_global_ref(thread)
    });
    stack::with_room(bytes, || {
        CALLER.set(caller.ok());
        let outcome = work();
        CALLER.take();
        outcome
    })
}

/// The scope catches what the calls throw.
fn with_java<T>(calls: impl FnOnce(&mut Env) -> JniResult<T>) -> JniResult<T> {
    JavaVM::singleton()?.attach_current_thread_for_scope(calls)
}

fn current_thread<'local>(env: &mut Env<'local>) -> JniResult<JObject<'local>> {
    let (class, signature) = (jni_str!("java/lang/Thread"), jni_sig!("()Ljava/lang/Thread;"));
    env.call_static_method(class, jni_str!("currentThread"), signature, &[])?.l()
}

/// Leaves the status as it is, for the code that catches the run's exception.
fn is_interrupted(env: &mut Env) -> JniResult<bool> {
    let thread = CALLER.with_borrow(|caller| match caller {
        Some(caller) => env.new_local_ref(caller),
        None => current_thread(env),
    })?;
    env.call_method(&thread, jni_str!("isInterrupted"), jni_sig!("()Z"), &[])?.z()
}
