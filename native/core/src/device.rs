//! Where tensors lie and kernels run.

use std::fmt;

/// A place to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    /// The host's cores and memory.
    Cpu,
    /// A GPU, by its number.
    Gpu(u32),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu:0"),
            Self::Gpu(number) => write!(f, "gpu:{number}"),
        }
    }
}
