//! Reductions, the positions of extremes, and running totals.

use bytemuck::{Pod, Zeroable};
use tenon_core::op::{ArgReduce, Reduce, ReduceGeometry, Reduction, Scan};
use tenon_core::{DType, Launch, Result, Tensor};
use tenon_gpu::{Teams, lines_along_axis};

use super::source::{Walk, c_type, check_short_indices};
use super::{Dims, Function, Site, SourceFile};
use crate::stream::CudaStream;

static FILE: SourceFile = source!("reduce.cu");

const THREADS: usize = Teams::THREADS;
/// So many threads keep a multiprocessor's loads in flight.
const THREADS_PER_MULTIPROCESSOR: usize = 1024;
/// The most bytes in a fold's state.
const STATE_BYTES: usize = 16;

pub(super) fn specialize(reduce: Reduce, site: Site) -> Result<Launch> {
    let dtype = site.inputs[0].dtype;
    let (sum, quotient) = match dtype {
        DType::U64 => ("u64", "u64"),
        _ if dtype.is_float() => ("double", "double"),
        _ => ("u64", "i64"),
    };
    let fold = match reduce.reduction {
        Reduction::Sum => format!("Add<{sum}>"),
        Reduction::Mean => format!("Mean<{sum}, {quotient}>"),
        Reduction::Prod => format!("Multiply<{}>", running_type(dtype)),
        Reduction::Max => format!("{}<true>", order(dtype)),
        Reduction::Min => format!("{}<false>", order(dtype)),
    };
    fold_lines(&fold, &Reduce::geometry(site.inputs), site)
}

pub(super) fn arg_reduce(op: ArgReduce, site: Site) -> Result<Launch> {
    let fold = format!("Position<{}, {}>", order(site.inputs[0].dtype), op.largest);
    fold_lines(&fold, &lines_along_axis(site.inputs, false), site)
}

pub(super) fn scan(scan: Scan, site: Site) -> Result<Launch> {
    let operation = if scan.product { "Multiply" } else { "Add" };
    let fold = format!("{operation}<{}>", running_type(site.inputs[0].dtype));
    let lines = Lines::new(&site, &fold, &lines_along_axis(site.inputs, scan.reverse))?;
    let function = site.function(&FILE, &prelude(&site, &fold), "scan")?;
    site.launch(move |stream, inputs, outputs| {
        let parts = lines.fold_parts(stream, inputs[0])?;
        let kernel = stream.kernel(&function, lines.layout.dims());
        let kernel = kernel.tensor(inputs[0]).tensor(&outputs[0]).optional(parts.as_ref());
        kernel.value(lines.starts).value(lines.layout).value(u32::from(scan.exclusive)).enqueue()
    })
}

fn fold_lines(fold: &str, geometry: &ReduceGeometry, site: Site) -> Result<Launch> {
    let lines = Lines::new(&site, fold, geometry)?;
    let join = site.function(&FILE, &prelude(&site, fold), "join")?;
    let Layout { lines: count, length, .. } = lines.layout;
    let joining = Layout::new(count as usize, lines.layout.parts(), true, 0);
    site.launch(move |stream, inputs, outputs| match lines.fold_parts(stream, inputs[0])? {
        None => lines.fold(stream, inputs[0], Some(&outputs[0]), None),
        Some(parts) => {
            let kernel = stream.kernel(&join, joining.dims()).tensor(&parts).tensor(&outputs[0]);
            kernel.value(joining).value(length).enqueue()
        }
    })
}

fn order(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "Truth" } else { "Extreme" }
}

fn running_type(dtype: DType) -> &'static str {
    if dtype.is_float() { "Wide<T>" } else { "u64" }
}

fn prelude(site: &Site, fold: &str) -> String {
    let (input, output) = (c_type(site.inputs[0].dtype), c_type(site.outputs[0].dtype));
    format!("typedef {input} T;\ntypedef {output} Out;\n#define FOLD {fold}\n")
}

/// The first pass over the lines of a tensor.
struct Lines {
    function: Function,
    starts: Walk,
    steps: Walk,
    layout: Layout,
}

impl Lines {
    fn new(
        site: &Site,
        fold: &str,
        ReduceGeometry { kept, folded }: &ReduceGeometry,
    ) -> Result<Self> {
        check_short_indices(site)?;
        let along_rows = folded.strides.last().is_some_and(|stride| stride.abs() == 1);
        let threads = site.multiprocessors * THREADS_PER_MULTIPROCESSOR;
        let stride = if let [stride] = folded.strides[..] { stride as i32 } else { 0 };
        Ok(Self {
            starts: Walk::new(kept)?,
            steps: Walk::new(folded)?,
            layout: Layout {
                stride,
                ..Layout::new(kept.count(), folded.count(), along_rows, threads)
            },
            function: site.function(&FILE, &prelude(site, fold), "fold")?,
        })
    }

    /// The state of each part of each line, if lines are cut into parts.
    fn fold_parts(&self, stream: &mut CudaStream, x: &Tensor) -> Result<Option<Tensor>> {
        if self.layout.parts() == 1 {
            return Ok(None);
        }
        let parts =
            stream.scratch(self.layout.lines as usize * self.layout.parts() * STATE_BYTES)?;
        self.fold(stream, x, None, Some(&parts))?;
        Ok(Some(parts))
    }

    fn fold(
        &self,
        stream: &mut CudaStream,
        x: &Tensor,
        y: Option<&Tensor>,
        parts: Option<&Tensor>,
    ) -> Result<()> {
        let kernel = stream.kernel(&self.function, self.layout.dims());
        let kernel = kernel.tensor(x).optional(y).optional(parts);
        kernel.value(self.starts).value(self.steps).value(self.layout).enqueue()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    lines: u32,
    length: u32,
    part_length: u32,
    team: u32,
    along_rows: u32,
    stride: i32,
}

impl Layout {
    fn new(lines: usize, length: usize, along_rows: bool, threads: usize) -> Self {
        let Teams { part_length, team, .. } = Teams::new(lines, length, along_rows, threads);
        Self {
            lines: lines as u32,
            length: length as u32,
            part_length: part_length as u32,
            team: team as u32,
            along_rows: along_rows.into(),
            stride: 1,
        }
    }

    fn parts(&self) -> usize {
        self.length.div_ceil(self.part_length).max(1) as usize
    }

    fn dims(&self) -> Dims {
        let blocks = self.lines.div_ceil(THREADS as u32 / self.team);
        Dims {
            grid: [blocks, self.parts() as u32, 1],
            block: [THREADS as u32, 1, 1],
            shared_bytes: 0,
        }
    }
}
