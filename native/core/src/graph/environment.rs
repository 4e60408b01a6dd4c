//! What a host op may use beside its inputs. A host op is a rare op, such as a table lookup or a
//! file read, that runs only on the CPU and outside any back end.

use crate::{FedPaths, FileAccess, Resources, Transaction, Workers};

/// The parts of its session and its run that a [`HostOp`](super::HostOp) can reach.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// What the session keeps for its ops between runs, such as lookup tables.
    pub resources: &'a Resources,
    /// Where ops keep their changes to the resources, until the run has succeeded.
    pub transaction: &'a Transaction,
    /// The files that the session's owner allows.
    pub files: &'a FileAccess,
    /// The files that the run's feeds name.
    pub fed: FedPaths<'a>,
    /// The threads that may share a large batch. Even an op without effects may use them.
    pub workers: &'a dyn Workers,
}
