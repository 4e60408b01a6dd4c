//! Scaled dot-product attention, in one kernel.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::{self, Attention, AttentionGeometry};
use tenon_core::{Launch, Result, error};

use super::source::{Walk, c_type, check_short_indices};
use super::{Dims, Site, SourceFile};

static FILE: SourceFile = source!("attention.cu");

// As in the kernel.
const THREADS: u32 = 128;
const QUERIES: usize = 32;
const CHUNK: usize = 32;

/// A thread has registers for so many chunks. Wider heads take more blocks, each with its own scores.
const MOST_CHUNKS: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Heads {
    starts: Walk,
    row_stride: u32,
    column_stride: u32,
}

impl Heads {
    fn new(heads: &op::Heads) -> Result<Self> {
        let (row_stride, column_stride) = (heads.row_stride as u32, heads.column_stride as u32);
        Ok(Self { starts: Walk::new(&heads.starts)?, row_stride, column_stride })
    }
}

pub(super) fn specialize(attention: Attention, site: Site) -> Result<Launch> {
    check_short_indices(&site)?;
    let AttentionGeometry { queries, keys, depth, width, q, k, v, mask, output } =
        attention.geometry(site.inputs, &site.outputs[0]);
    let chunks = width.div_ceil(CHUNK).next_power_of_two().min(MOST_CHUNKS);
    let across = u16::try_from(width.div_ceil(chunks * CHUNK))
        .map_err(|_| error!(Unimplemented, "heads of width {width} are too wide for the kernel"))?;
    let grid = [(output.starts.count() * queries.div_ceil(QUERIES)) as u32, across.into(), 1];
    let dims = Dims { grid, block: [THREADS, 1, 1], shared_bytes: 0 };

    let mask = mask.as_ref().map_or(Ok(Heads::zeroed()), Heads::new)?;
    let heads = [Heads::new(&q)?, Heads::new(&k)?, Heads::new(&v)?, mask, Heads::new(&output)?];
    let sizes = [queries, keys, depth, width].map(|size| size as u32);
    let prelude =
        format!("typedef {} T;\n#define CHUNKS {chunks}\n", c_type(site.outputs[0].dtype));
    let function = site.function(&FILE, &prelude, "attend")?;
    site.launch(move |stream, inputs, outputs| {
        let kernel =
            stream.kernel(&function, dims).tensor(inputs[0]).tensor(inputs[1]).tensor(inputs[2]);
        let kernel = kernel.optional(inputs.get(3).copied()).tensor(&outputs[0]);
        let kernel = heads.into_iter().fold(kernel, |kernel, heads| kernel.value(heads));
        kernel.value(sizes).value(attention.scale).enqueue()
    })
}
