//! Ops that check or print tensors while a graph runs, with [`tenon_host::debug`], or tell the time.

use std::sync::atomic::AtomicU64;

use tenon_core::{Result, Value, error};
use tenon_host::clock::Timestamp;
use tenon_host::debug::{
    Assert, CheckNumerics, Inspect, Inspection, Level, OutputStream, PrintTensors, PrintText,
};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Assert", Many(|cx| cx.on_host(Inspect(Assert { most_elements: most_elements(cx)? })))),
    ("CheckNumerics", One(check_numerics)),
    ("CheckNumericsV2", One(check_numerics)),
    ("Print", One(print_tensors)),
    ("PrintV2", Many(print_text)),
    ("Timestamp", Many(|cx| cx.on_host(Timestamp))),
];

/// Inspects the node's inputs on the host, and gives the first as the node's output. That output
/// does not pass through the kernel, so it stays on its device.
fn inspect_and_forward(cx: &Context, inspection: impl Inspection) -> Result<Value> {
    cx.on_host_with(Inspect(inspection), &cx.all_inputs()?, Vec::new())?;
    cx.input(0)
}

/// How many elements of a tensor are shown. A negative attribute sets no limit.
fn most_elements(cx: &Context) -> Result<usize> {
    Ok(usize::try_from(cx.attr::<i64>("summarize")?).unwrap_or(usize::MAX))
}

fn check_numerics(cx: &Context) -> Result<Value> {
    inspect_and_forward(cx, CheckNumerics { message: cx.attr::<&str>("message")?.to_owned() })
}

fn print_tensors(cx: &Context) -> Result<Value> {
    let print = PrintTensors {
        message: cx.attr::<&str>("message")?.to_owned(),
        most_elements: most_elements(cx)?,
        most_runs: u64::try_from(cx.attr::<i64>("first_n")?).unwrap_or(u64::MAX),
        runs: AtomicU64::new(0),
    };
    inspect_and_forward(cx, print)
}

fn print_text(cx: &Context) -> Result<Vec<Value>> {
    let end = cx.attr::<&str>("end")?.to_owned();
    let stream = match cx.attr("output_stream")? {
        "stdout" => OutputStream::Stdout,
        "stderr" => OutputStream::Stderr,
        "log(info)" => OutputStream::Log(Level::Info),
        "log(warning)" => OutputStream::Log(Level::Warn),
        "log(error)" => OutputStream::Log(Level::Error),
        other => return Err(error!(Unimplemented, "printing to '{other}' is not supported")),
    };
    cx.on_host(Inspect(PrintText { stream, end }))
}
