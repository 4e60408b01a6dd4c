//! Kernels that check or print tensors. Most have no outputs, and run for their effects.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub use log::Level;
use tenon_core::{
    Bool, Complex32, Complex64, DType, Environment, Fact, Result, Shape, Tensor, Text, dispatch,
    ensure, refuse,
};

use crate::kernel::HostKernel;

/// Looks at tensors, and fails or prints something.
pub trait Inspection: Send + Sync + 'static {
    /// Looks at the inputs of one run.
    fn inspect(&self, inputs: &[Tensor]) -> Result<()>;
}

/// An [`Inspection`] as a kernel.
pub struct Inspect<I>(pub I);

impl<I: Inspection> HostKernel for Inspect<I> {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        self.0.inspect(&inputs)?;
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Passes its first input on, and fails unless all of its second input is true. Having no effects,
/// it costs a run nothing if both are constants.
pub struct Require {
    /// The error's message, to which the first input is added.
    pub complaint: &'static str,
}

impl HostKernel for Require {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, mut inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        const SHOWN_ELEMENTS: usize = 10;
        let holds = inputs[1].data::<Bool>().iter().all(|condition| condition.get());
        inputs.truncate(1);
        ensure!(holds, "{}: {}", self.complaint, summary(&inputs, SHOWN_ELEMENTS));
        Ok(inputs)
    }
}

/// Fails unless its first input is true. The error shows the other inputs.
pub struct Assert {
    /// How many elements of each tensor are shown.
    pub most_elements: usize,
}

impl Inspection for Assert {
    fn inspect(&self, inputs: &[Tensor]) -> Result<()> {
        let condition = &inputs[0];
        // TensorFlow also takes a vector of one.
        let is_scalar = condition.len() == 1 && condition.shape().len() <= 1;
        ensure!(is_scalar, "the condition must be a scalar, not {condition}");

        let holds = condition.data::<Bool>()[0].get();
        ensure!(holds, "assertion failed: {}", summary(&inputs[1..], self.most_elements));
        Ok(())
    }
}

/// Fails if its input has an infinity or a NaN.
pub struct CheckNumerics {
    /// What the error starts with.
    pub message: String,
}

impl Inspection for CheckNumerics {
    fn inspect(&self, inputs: &[Tensor]) -> Result<()> {
        let dtype = inputs[0].dtype();
        let found = dispatch!(dtype, floats, T => {
            let floats = inputs[0].data::<T>();
            let has_infinity = floats.iter().any(|x| x.is_infinite());
            let has_nan = floats.iter().any(|x| x.is_nan());
            match (has_infinity, has_nan) {
                (false, false) => return Ok(()),
                (true, false) => "Inf",
                (false, true) => "NaN",
                (true, true) => "Inf and NaN",
            }
        }, _ => refuse!("only floats can be checked, not {dtype}"));
        refuse!("{} : Tensor had {found} values", self.message)
    }
}

/// Prints a line as to standard error, with a message and all inputs but the first. The first is the
/// tensor that TensorFlow's `Print` passes on.
pub struct PrintTensors {
    /// What the line starts with.
    pub message: String,
    /// How many elements of each tensor are shown.
    pub most_elements: usize,
    /// Only so many runs print.
    pub most_runs: u64,
    /// The runs so far, which starts at 0.
    pub runs: AtomicU64,
}

impl Inspection for PrintTensors {
    fn inspect(&self, inputs: &[Tensor]) -> Result<()> {
        if self.runs.fetch_add(1, Ordering::Relaxed) < self.most_runs {
            let line = format!("{}{}\n", self.message, summary(&inputs[1..], self.most_elements));
            OutputStream::Stderr.write(line.as_bytes());
        }
        Ok(())
    }
}

/// Prints a scalar string.
pub struct PrintText {
    /// Where it is printed.
    pub stream: OutputStream,
    /// What follows the string, usually a line break.
    pub end: String,
}

impl Inspection for PrintText {
    fn inspect(&self, inputs: &[Tensor]) -> Result<()> {
        let text = &inputs[0];
        ensure!(text.shape().is_empty(), "the text must be a scalar, not {text}");
        self.stream.write(&[&text.data::<Text>()[0], self.end.as_bytes()].concat());
        Ok(())
    }
}

/// Offers printed text to the program's log, and says whether that has taken it.
pub type PrintLog = Box<dyn Fn(Level, &[u8]) -> bool + Send + Sync>;

static PRINT_LOG: OnceLock<PrintLog> = OnceLock::new();

/// Has all that graphs print offered to a log first. Only the first call in a process counts.
pub fn set_print_log(log: PrintLog) {
    PRINT_LOG.get_or_init(|| log);
}

/// Where text is printed, unless the [`PrintLog`] takes it.
#[derive(Clone, Copy)]
pub enum OutputStream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
    /// TensorFlow's log, which is written to standard error.
    Log(Level),
}

impl OutputStream {
    fn write(self, bytes: &[u8]) {
        let level = if let Self::Log(level) = self { level } else { Level::Info };
        if PRINT_LOG.get().is_some_and(|log| log(level, bytes)) {
            return;
        }
        let stream: &mut dyn Write = match self {
            Self::Stdout => &mut io::stdout(),
            Self::Stderr | Self::Log(_) => &mut io::stderr(),
        };
        // A closed stream is no reason to fail a run.
        stream.write_all(bytes).and_then(|()| stream.flush()).ok();
    }
}

/// The first elements of each tensor, such as `[1 2 3...] [true]`.
fn summary(tensors: &[Tensor], most_elements: usize) -> String {
    let mut summaries = Vec::new();
    for tensor in tensors {
        let positions = 0..tensor.len().min(most_elements);
        let shown = Vec::from_iter(positions.map(|position| element(tensor, position)));
        let ellipsis = if tensor.len() > most_elements { "..." } else { "" };
        summaries.push(format!("[{}{ellipsis}]", shown.join(" ")));
    }
    summaries.join(" ")
}

fn element(tensor: &Tensor, position: usize) -> String {
    match tensor.dtype() {
        DType::String => String::from_utf8_lossy(&tensor.data::<Text>()[position]).into_owned(),
        DType::Bool => tensor.data::<Bool>()[position].get().to_string(),
        DType::Complex128 => tensor.data::<Complex64>()[position].to_string(),
        dtype => dispatch!(dtype, reals, T => tensor.data::<T>()[position].to_string(), _ => {
            tensor.data::<Complex32>()[position].to_string()
        }),
    }
}
