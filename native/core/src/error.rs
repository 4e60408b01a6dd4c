//! The error type of all of Tenon's crates, and the macros that make one.

use std::fmt;

use crate::DType;

/// A result whose error is Tenon's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. It decides the class of the Java exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The model or an input is malformed.
    InvalidArgument,
    /// A file or a name does not exist.
    NotFound,
    /// The call is valid, but not now: something is closed or not initialised.
    FailedPrecondition,
    /// An index given by the caller is outside its range.
    OutOfRange,
    /// Valid TensorFlow that Tenon, or one of its back ends, does not run.
    Unimplemented,
    /// Memory ran out, or a limit was reached.
    ResourceExhausted,
    /// A stored file is truncated or corrupt.
    DataLoss,
    /// No version of a model has all its files yet.
    Incomplete,
    /// Access to a file is not allowed.
    PermissionDenied,
    /// The caller cancelled the run.
    Cancelled,
    /// The run took longer than the caller allowed.
    DeadlineExceeded,
    /// A fault in Tenon or in a driver.
    Internal,
}

/// One of a run's feeds or fetches, by its position in the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// A tensor that the run is given.
    Feed(usize),
    /// A tensor that the run returns.
    Fetch(usize),
}

/// An error with its kind, its message and, where there is one, the node that raised it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// The fields are boxed so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// What the message starts with: as a rule the node that raised the error, with its op and
    /// inputs.
    place: Option<String>,
    port: Option<Port>,
    is_from_driver: bool,
    needs_floats: bool,
    refused_type: Option<DType>,
}

impl Error {
    /// An error that names no node yet.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            place: None,
            port: None,
            is_from_driver: false,
            needs_floats: false,
            refused_type: None,
        }))
    }

    /// The error of an op that does not take tensors of this type.
    #[cold]
    pub fn undefined_for(dtype: DType) -> Self {
        let message = format!("the op is not defined for {dtype}");
        let mut error = Self::new(ErrorKind::InvalidArgument, message);
        error.0.refused_type = Some(dtype);
        error
    }

    /// The type that was refused, if [`Self::undefined_for`] made this error.
    pub fn refused_type(&self) -> Option<DType> {
        self.0.refused_type
    }

    /// An error that a GPU's driver or one of its libraries gave. Whatever its kind, the CPU may
    /// succeed at the same work.
    #[cold]
    pub fn from_driver(kind: ErrorKind, message: impl Into<String>) -> Self {
        let mut error = Self::new(kind, message);
        error.0.is_from_driver = true;
        error
    }

    /// Whether [`Self::from_driver`] made this error.
    pub fn is_from_driver(&self) -> bool {
        self.0.is_from_driver
    }

    /// The error of a kernel that a pass has made to work on integers, for data that only floats
    /// can hold. The run can be made again without that pass.
    #[cold]
    pub fn needing_floats(message: impl Into<String>) -> Self {
        let mut error = Self::new(ErrorKind::Unimplemented, message);
        error.0.needs_floats = true;
        error
    }

    /// Whether [`Self::needing_floats`] made this error.
    pub fn needs_floats(&self) -> bool {
        self.0.needs_floats
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the node.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Names the node and describes its inputs, unless an inner node is named already.
    #[must_use]
    pub fn at_node(
        mut self,
        name: &str,
        op: &str,
        inputs: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Self {
        self.0.place.get_or_insert_with(|| {
            let inputs: Vec<_> = inputs.into_iter().map(|input| input.to_string()).collect();
            match inputs.as_slice() {
                [] => format!("node '{name}' ({op})"),
                _ => format!("node '{name}' ({op} of {})", inputs.join(", ")),
            }
        });
        self
    }

    /// Says that the error concerns one of the run's feeds or fetches.
    #[must_use]
    pub fn at_port(mut self, port: Port) -> Self {
        self.0.port = Some(port);
        self
    }

    /// The feed or the fetch that it concerns, for a caller who has names of its own for those.
    pub fn port(&self) -> Option<Port> {
        self.0.port
    }

    /// Names something in place of the node.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.place = Some(place.to_string());
        self
    }

    /// Names something that the node is a part of, before the node.
    #[must_use]
    pub fn inside(mut self, whole: impl fmt::Display) -> Self {
        match self.0.place.take() {
            Some(part) => self.at(format_args!("{whole}, {part}")),
            None => self.at(whole),
        }
    }

    /// Prefixes the message with what was being done.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some(place) => write!(f, "{place}: {}", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`]: `error!(NotFound, "no file {path}")`.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an `InvalidArgument` error.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::error!(InvalidArgument, $($message)+))
    };
}

/// Returns an `InvalidArgument` error unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::refuse!($($message)+);
        }
    };
}
