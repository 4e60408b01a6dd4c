//! How a rule adds one of `tenon_host`'s kernels to the lowered graph.
//!
//! A `HostKernel` makes its own outputs. A `FillKernel` has one output, which is allocated for it
//! to fill.

use tenon_core::{DType, Result, Value};
use tenon_host::{FillKernel, Filling, HostKernel};

use super::Context;

impl Context<'_> {
    /// Runs a host kernel on the node's inputs, and gives the node's outputs.
    pub fn on_host(&self, kernel: impl HostKernel) -> Result<Vec<Value>> {
        self.on_host_with(kernel, &self.all_inputs()?, self.output_dtypes()?)
    }

    /// Runs a host kernel on any values. Its outputs have these types.
    pub fn on_host_with(
        &self,
        kernel: impl HostKernel,
        inputs: &[Value],
        dtypes: Vec<DType>,
    ) -> Result<Vec<Value>> {
        self.add_node(tenon_host::op(&self.origin.op, Box::new(kernel), dtypes), inputs)
    }

    /// Runs a host kernel whose one output is a variant, on any values.
    pub fn variant_on_host(&self, kernel: impl HostKernel, inputs: &[Value]) -> Result<Value> {
        Ok(self.on_host_with(kernel, inputs, vec![DType::Variant])?[0])
    }

    /// Runs a kernel with one output on the node's inputs, and gives the node's output.
    pub fn fill_on_host(&self, kernel: impl FillKernel) -> Result<Value> {
        self.fill_on_host_with(kernel, &self.all_inputs()?, self.output_dtype()?)
    }

    /// Runs a kernel with one output, of this type, on any values.
    pub fn fill_on_host_with(
        &self,
        kernel: impl FillKernel,
        inputs: &[Value],
        dtype: DType,
    ) -> Result<Value> {
        let kernel = Filling { kernel: Box::new(kernel), dtype };
        Ok(self.on_host_with(kernel, inputs, vec![dtype])?[0])
    }
}
