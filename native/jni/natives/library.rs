//! The native methods about the library as a whole: its identity, its log, and its table of
//! handles.

use jni::{Env, jni_sig, jni_str};
use log::{Level, LevelFilter, Log, Metadata, Record};
use tenon_engine::identity::{FACTS, VERSION};
use tenon_engine::{OP_LIST, Result, set_print_log};

use crate::handles::{self, Id};
use crate::jvm::{GlobalObject, with_java};
use crate::messages::NamedText;

/// The environment variable whose filter sends the log to standard error instead of to Java.
const LOG_FILTER: &str = "TENON_LOG";

pub fn version() -> Result<Vec<u8>> {
    Ok(VERSION.into())
}

pub fn build_info() -> Result<Vec<NamedText>> {
    Ok(FACTS.iter().map(|(name, text)| NamedText::new(name, text)).collect())
}

/// A serialized `OpList` of the ops that TensorFlow registers.
pub fn op_list() -> Result<Vec<u8>> {
    Ok(OP_LIST.to_vec())
}

pub fn start_logging(log: GlobalObject, debug: bool) -> Result<()> {
    // The reference is never freed. It keeps its class loader, and so this library, from being
    // unloaded.
    let log: &'static GlobalObject = Box::leak(Box::new(log));
    set_print_log(Box::new(|level, text| {
        with_java(|env| offer_printed(env, log, level, text)).unwrap_or(false)
    }));

    // Either logger fails to start only if there is one already, which then stays.
    if std::env::var_os(LOG_FILTER).is_some() {
        let _ = env_logger::try_init_from_env(LOG_FILTER);
        return Ok(());
    }
    let _ = log::set_boxed_logger(Box::new(JavaLogger { log }));
    // Asking Java for its level would start its logging, which takes longer than a first run.
    log::set_max_level(if debug { LevelFilter::Debug } else { LevelFilter::Info });
    Ok(())
}

pub fn release(id: Id) -> Result<()> {
    handles::release(id);
    Ok(())
}

/// Offers what a graph prints to Java's class `Log`, and says whether that has logged it.
fn offer_printed(
    env: &mut Env,
    log: &GlobalObject,
    level: Level,
    text: &[u8],
) -> jni::errors::Result<bool> {
    let text = env.byte_array_from_slice(text)?;
    let arguments = [(level as i32).into(), (&text).into()];
    env.call_method(log, jni_str!("offerPrinted"), jni_sig!("(I[B)Z"), &arguments)?.z()
}

/// Hands records to an instance of Java's class `Log`.
struct JavaLogger {
    log: &'static GlobalObject,
}

impl JavaLogger {
    fn forward(&self, env: &mut Env, record: &Record) -> jni::errors::Result<()> {
        let text = env.byte_array_from_slice(record.args().to_string().as_bytes())?;
        let arguments = [(record.level() as i32).into(), (&text).into()];
        env.call_method(self.log, jni_str!("write"), jni_sig!("(I[B)V"), &arguments)?;
        Ok(())
    }
}

impl Log for JavaLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // Only Tenon's own records are forwarded. The `jni` crate logs while a record is forwarded,
        // which would recurse, and wgpu warns of drivers that nobody asked for.
        metadata.target().starts_with("tenon")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            // What a Java log handler throws must not fail a run.
            let _ = with_java(|env| self.forward(env, record));
        }
    }

    fn flush(&self) {}
}
