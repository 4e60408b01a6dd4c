//! Keeps NVRTC from taking over the process's signals.
//!
//! While it compiles, NVRTC installs handlers of its own for SIGINT and SIGTERM, which end the
//! process with code 4 and run no shutdown hook. It has no option against that, and putting the
//! handlers back afterwards would be too late. So it runs on a thread that may not change handlers.

use std::{panic, thread};

use tenon_core::{Result, error};

/// NVRTC recurses deeply, and a Java thread's stack may be small.
const STACK_BYTES: usize = 16 << 20;

/// Does some work on a new thread, on which Linux refuses to change any signal's handler.
pub(crate) fn with_handlers_kept<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let guarded = || {
        #[cfg(target_os = "linux")]
        if let Err(why) = forbid_new_handlers() {
            log::debug!("NVRTC may take over signals while it compiles: {why}");
        }
        work()
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("tenon-nvrtc".into()).stack_size(STACK_BYTES);
        let compiling = builder
            .spawn_scoped(scope, guarded)
            .map_err(|why| error!(ResourceExhausted, "cannot start a thread for NVRTC: {why}"))?;
        compiling.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

/// Installs a seccomp filter, which binds this thread alone and ends with it.
#[cfg(target_os = "linux")]
fn forbid_new_handlers() -> Result<(), seccompiler::Error> {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };
    /// The argument of `rt_sigaction` that is null if the call only asks.
    const NEW_ACTION: u8 = 1;

    let sets_one = SeccompCondition::new(NEW_ACTION, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
    let rules = [(libc::SYS_rt_sigaction, vec![SeccompRule::new(vec![sets_one])?])];
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, processor)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
