//! `Thread.interrupt()`, which Java has no way to tell native code of.

use jni::{Env, JavaVM, jni_sig, jni_str};
use tenon_runtime::Poll;

/// For a run that starts now. Java has looked at the thread's status before calling.
#[inline]
pub fn poll() -> Poll {
    Poll::new(|| {
        // A thread that is not Java's has no status, and the scope catches what the calls throw.
        let ask = |vm: JavaVM| match vm.is_thread_attached()? {
            true => vm.attach_current_thread_for_scope(is_interrupted),
            false => Ok(false),
        };
        JavaVM::singleton().and_then(ask).unwrap_or(false)
    })
}

/// Leaves the status as it is, for the code that catches the run's exception.
fn is_interrupted(env: &mut Env) -> jni::errors::Result<bool> {
    let (class, signature) = (jni_str!("java/lang/Thread"), jni_sig!("()Ljava/lang/Thread;"));
    let thread = env.call_static_method(class, jni_str!("currentThread"), signature, &[])?.l()?;
    env.call_method(&thread, jni_str!("isInterrupted"), jni_sig!("()Z"), &[])?.z()
}
