//! Ops that check or print tensors while a graph runs.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use tenon_core::{
    Bool, Complex32, DType, Environment, Fact, Result, Tensor, Text, Value, dispatch, ensure,
    error, refuse,
};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("Assert", Many(assert)),
    ("CheckNumerics", One(check_numerics)),
    ("Print", One(print)),
    ("PrintV2", Many(print_text)),
];

/// An op without outputs that runs for its effect. It looks at the node's inputs.
fn effect(
    cx: &Context,
    run: impl Fn(&[Tensor]) -> Result<()> + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let run = move |inputs: Vec<Tensor>, _: Environment| run(&inputs).map(|()| Vec::new());
    cx.effect(&cx.all_inputs()?, Vec::new(), |_: &[&Fact]| Ok(Vec::new()), run)
}

fn assert(cx: &Context) -> Result<Vec<Value>> {
    let most = cx.attr("summarize")?;
    effect(cx, move |inputs| {
        let (condition, data) = (&inputs[0], &inputs[1..]);
        let is_scalar = condition.len() == 1 && condition.shape().len() <= 1;
        ensure!(is_scalar, "the condition must be a scalar, not {condition}");
        ensure!(condition.data::<Bool>()[0].get(), "assertion failed: {}", summary(data, most));
        Ok(())
    })
}

fn check_numerics(cx: &Context) -> Result<Value> {
    let message = cx.attr::<&str>("message")?.to_owned();
    effect(cx, move |inputs| {
        let (has_infinity, has_nan) = dispatch!(inputs[0].dtype(), floats, T => {
            let floats = inputs[0].data::<T>();
            (floats.iter().any(|x| x.is_infinite()), floats.iter().any(|x| x.is_nan()))
        }, _ => refuse!("only floats can be checked, not {}", inputs[0].dtype()));
        match (has_infinity, has_nan) {
            (false, false) => Ok(()),
            (true, false) => refuse!("{message} : Tensor had Inf values"),
            (false, true) => refuse!("{message} : Tensor had NaN values"),
            (true, true) => refuse!("{message} : Tensor had Inf and NaN values"),
        }
    })?;
    cx.input(0)
}

fn print(cx: &Context) -> Result<Value> {
    let (message, most) = (cx.attr::<&str>("message")?.to_owned(), cx.attr("summarize")?);
    let times = u64::try_from(cx.attr::<i64>("first_n")?).unwrap_or(u64::MAX);
    let calls = AtomicU64::new(0);
    effect(cx, move |inputs| {
        if calls.fetch_add(1, Ordering::Relaxed) < times {
            write(io::stderr(), format!("{message}{}\n", summary(&inputs[1..], most)).as_bytes());
        }
        Ok(())
    })?;
    cx.input(0)
}

fn print_text(cx: &Context) -> Result<Vec<Value>> {
    let end = cx.attr::<&str>("end")?.to_owned();
    let to_stdout = match cx.attr("output_stream")? {
        "stdout" => true,
        "stderr" | "log(info)" | "log(warning)" | "log(error)" => false,
        other => return Err(error!(Unimplemented, "printing to '{other}' is not supported")),
    };
    effect(cx, move |inputs| {
        ensure!(inputs[0].shape().is_empty(), "the text must be a scalar, not {}", inputs[0]);
        let line = [&inputs[0].data::<Text>()[0], end.as_bytes()].concat();
        if to_stdout {
            write(io::stdout(), &line)
        } else {
            write(io::stderr(), &line)
        };
        Ok(())
    })
}

fn write(mut stream: impl Write, bytes: &[u8]) {
    // A closed stream is no reason to fail a run.
    stream.write_all(bytes).and_then(|()| stream.flush()).ok();
}

/// The first elements of each tensor, between brackets. A negative limit is none.
fn summary(tensors: &[Tensor], most: i64) -> String {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    let describe = |tensor: &Tensor| {
        let shown: Vec<_> = (0..tensor.len().min(most)).map(|at| element(tensor, at)).collect();
        format!("[{}{}]", shown.join(" "), if tensor.len() > most { "..." } else { "" })
    };
    tensors.iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn element(tensor: &Tensor, at: usize) -> String {
    match tensor.dtype() {
        DType::String => String::from_utf8_lossy(&tensor.data::<Text>()[at]).into_owned(),
        DType::Bool => tensor.data::<Bool>()[at].get().to_string(),
        dtype => dispatch!(dtype, reals, T => tensor.data::<T>()[at].to_string(), _ => {
            tensor.data::<Complex32>()[at].to_string()
        }),
    }
}
