//! `TF_Status`, in which a function leaves its error. Java turns its code into an exception.

use std::sync::{Arc, Mutex};

use tenon_engine::{Error, ErrorKind, Result, lock};

use crate::javacpp::{LentText, Method, Ptr, delete, held_types};

/// The values of `TF_Code` that Tenon's errors have.
#[derive(Clone, Copy, Default)]
enum Code {
    #[default]
    Ok = 0,
    Cancelled = 1,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    DataLoss = 15,
}

impl Code {
    fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled => Self::Cancelled,
            ErrorKind::InvalidArgument => Self::InvalidArgument,
            ErrorKind::DeadlineExceeded => Self::DeadlineExceeded,
            ErrorKind::NotFound | ErrorKind::Incomplete => Self::NotFound,
            ErrorKind::PermissionDenied => Self::PermissionDenied,
            ErrorKind::ResourceExhausted => Self::ResourceExhausted,
            ErrorKind::FailedPrecondition => Self::FailedPrecondition,
            ErrorKind::OutOfRange => Self::OutOfRange,
            ErrorKind::Unimplemented => Self::Unimplemented,
            ErrorKind::Internal => Self::Internal,
            ErrorKind::DataLoss => Self::DataLoss,
        }
    }
}

/// The code and the message of the last call that was given it.
#[derive(Default)]
pub struct Status(Mutex<(Code, String)>);

held_types! { Status => "TF_Status", }

impl Status {
    /// Does some work, and records how it has ended. The result is `None` after an error.
    pub fn report<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let outcome = work();
        *lock(&self.0) = match &outcome {
            Ok(_) => Default::default(),
            Err(error) => (Code::of(error), error.to_string()),
        };
        outcome.ok()
    }

    pub fn set_ok(&self) {
        *lock(&self.0) = Default::default();
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_NewStatus", || Ptr::new(Status::default())),
        Method::function("TF_DeleteStatus", delete::<Status>),
        Method::function("TF_GetCode", |status: Arc<Status>| lock(&status.0).0 as i32),
        Method::function("TF_Message", |status: Arc<Status>| LentText::of(&lock(&status.0).1)),
    ]
}
