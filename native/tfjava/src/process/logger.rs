//! Hands the engine's log to the `System.Logger` named `dev.tenon`.

use jni::{Env, jni_sig, jni_str};
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::with_java;

/// The environment variable whose filter sends the log to standard error instead of to Java.
const LOG_FILTER: &str = "TENON_LOG";

pub fn start() {
    // Either logger fails to start only if there is one already, which then stays.
    if std::env::var_os(LOG_FILTER).is_some() {
        let _ = env_logger::try_init_from_env(LOG_FILTER);
    } else if log::set_logger(&SystemLogger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

struct SystemLogger;

impl Log for SystemLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // The `jni` crate logs while a record is forwarded, which would recurse, and wgpu warns of
        // drivers that nobody asked for.
        ["tenon", env!("CARGO_CRATE_NAME")].iter().any(|own| metadata.target().starts_with(own))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            // What a Java log handler throws must not fail a run.
            let _ = with_java(|env| forward(env, record));
        }
    }

    fn flush(&self) {}
}

fn forward(env: &mut Env, record: &Record) -> jni::errors::Result<()> {
    let level = match record.level() {
        Level::Error => jni_str!("ERROR"),
        Level::Warn => jni_str!("WARNING"),
        _ => jni_str!("INFO"),
    };
    let level_type = jni_sig!("Ljava/lang/System$Logger$Level;");
    let level =
        env.get_static_field(jni_str!("java/lang/System$Logger$Level"), level, level_type)?.l()?;

    // `System.getLogger` needs a Java caller, which a native thread lacks. The finder does not.
    let finder_class = jni_str!("java/lang/System$LoggerFinder");
    let get_finder = jni_sig!("()Ljava/lang/System$LoggerFinder;");
    let finder =
        env.call_static_method(finder_class, jni_str!("getLoggerFinder"), get_finder, &[])?.l()?;
    let finder_type = env.get_object_class(&finder)?;
    let module = env
        .call_method(&finder_type, jni_str!("getModule"), jni_sig!("()Ljava/lang/Module;"), &[])?
        .l()?;
    let name = env.new_string("dev.tenon")?;
    let get_logger = jni_sig!("(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/System$Logger;");
    let logger = env
        .call_method(
            &finder,
            jni_str!("getLogger"),
            get_logger,
            &[(&name).into(), (&module).into()],
        )?
        .l()?;

    let message = env.new_string(record.args().to_string())?;
    let log = jni_sig!("(Ljava/lang/System$Logger$Level;Ljava/lang/String;)V");
    env.call_method(&logger, jni_str!("log"), log, &[(&level).into(), (&message).into()])?;
    Ok(())
}
