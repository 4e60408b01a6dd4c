//! Kernels that move data in cells: as many elements at once, up to 128 bits, as lie together.

use tenon_core::{Fact, Result, Tensor};

use super::source::index_typedef;
use super::{Dims, Function, Site, SourceFile, tensor_address};

/// The grid in which `each_cell` covers so many cells.
pub(super) fn cell_dims(cells: u64) -> Dims {
    const CELLS_PER_THREAD: usize = 4;
    Dims::linear((cells as usize).div_ceil(CELLS_PER_THREAD), 256)
}

/// A function of a file whose `Cell` has so many elements of the site's output.
pub(super) fn cell_function(
    site: &Site,
    file: &'static SourceFile,
    name: &'static str,
    elements: usize,
) -> Result<Function> {
    let bytes = elements * site.outputs[0].dtype.width();
    let word = bytes.min(8);
    let len = |fact: &Fact| fact.sizes().iter().product::<usize>();
    let largest = site.inputs.iter().copied().chain(site.outputs).map(len).max().unwrap_or(0);
    let cell = format!("typedef Pack<u{}, {}> Cell;\n", 8 * word, bytes / word);
    site.function(file, &(cell + index_typedef(largest)), name)
}

/// A kernel and its `Plan` for the widest cell, and for single elements in case the memory of a
/// run is not aligned to that.
pub(super) struct Cells<Plan> {
    bytes: u64,
    widest: (Function, Plan),
    narrowest: (Function, Plan),
}

impl<Plan> Cells<Plan> {
    /// A cell's count of elements divides all the `lengths`. `plan` is given that count.
    pub(super) fn new(
        site: &Site,
        file: &'static SourceFile,
        name: &'static str,
        lengths: &[usize],
        plan: impl Fn(usize) -> Plan,
    ) -> Result<Self> {
        let width = site.outputs[0].dtype.width();
        let elements =
            1 << lengths.iter().fold(16 / width, |all, length| all | length).trailing_zeros();
        let widest = (cell_function(site, file, name, elements)?, plan(elements));
        let narrowest = (cell_function(site, file, name, 1)?, plan(1));
        Ok(Self { bytes: (elements * width) as u64, widest, narrowest })
    }

    /// The variant that can read and write these tensors.
    pub(super) fn pick<'a>(
        &self,
        tensors: impl IntoIterator<Item = &'a Tensor>,
    ) -> &(Function, Plan) {
        let is_aligned = |tensor| tensor_address(tensor).is_multiple_of(self.bytes);
        if tensors.into_iter().all(is_aligned) { &self.widest } else { &self.narrowest }
    }
}
