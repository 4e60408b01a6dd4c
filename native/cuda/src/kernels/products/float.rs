//! Products of float matrices, by cuBLAS.

use tenon_core::op::{MatMul, MatMulGeometry};
use tenon_core::{Launch, Result, Strided};

use super::Rounding;
use crate::kernels::common::CallSite;
use crate::kernels::elementwise::EpilogueKernel;
use crate::stream::Gemm;
use crate::watchdog::PIECE_SECONDS;

pub(in crate::kernels) fn float_matmul(matmul: &MatMul, site: CallSite) -> Result<Launch> {
    let calls = GemmCalls::new(matmul, matmul.geometry(site.inputs, &site.outputs[0]));
    calls.first.check()?;

    // On a card that drives a display, the system's watchdog ends a kernel that runs for long.
    // There `watched_seconds` is the op's estimated time, and elsewhere zero. Each call is split
    // into short pieces, and `make_room_for` waits for the GPU before too much work is queued.
    let call_seconds = site.watched_seconds / calls.count() as f64;
    let pieces = (call_seconds / PIECE_SECONDS).ceil().max(1.0);
    let piece_seconds = call_seconds / pieces;
    // The pieces report their own times, so `site.launch` must not count the whole again.
    let site = CallSite { watched_seconds: 0.0, ..site };

    let rounding = Rounding::new(&site, matmul.precision, [calls.first.m, calls.first.n])?;
    // A second kernel applies the bias, the activation and the like to the result.
    let epilogue = EpilogueKernel::new(&site, matmul.epilogue)?;
    site.launch(move |stream, inputs, outputs| {
        let c = &outputs[0];
        if inputs[0].is_empty() {
            // The inner dimension k is zero, so each result is an empty sum.
            stream.zero(c)?;
        } else {
            let [a, b] = rounding.operands(stream, inputs)?;
            for piece in calls.iter().flat_map(|gemm| gemm.split(pieces as usize)) {
                stream.make_room_for(piece_seconds)?;
                stream.gemm(&piece, &a, &b, c)?;
            }
        }
        epilogue.enqueue(stream, inputs, c)
    })
}

/// The calls of cuBLAS that make up a batched product.
///
/// A call can step along only one batch axis, so it takes the longest. There is more than one call
/// only if a and b are broadcast along different axes.
struct GemmCalls {
    /// The other calls differ from this one only in their offsets.
    first: Gemm,
    /// Where each call starts in a, b and c.
    starts: [Strided; 3],
}

impl GemmCalls {
    fn new(matmul: &MatMul, geometry: MatMulGeometry) -> Self {
        let MatMulGeometry { m, k, n, a_starts, b_starts } = geometry;
        let sizes = a_starts.sizes.clone();
        let c_starts = Strided::contiguous(&[&sizes[..], &[m * n]].concat());

        let longest = (0..sizes.len()).max_by_key(|&axis| sizes[axis]).expect("a walk has an axis");
        let transposes = [matmul.transpose_a, matmul.transpose_b];
        let mut first = Gemm::contiguous(sizes[longest], [m, k, n], transposes);
        if first.batch > 1 {
            first.a.batch_stride = a_starts.strides[longest] as usize;
            first.b.batch_stride = b_starts.strides[longest] as usize;
            first.c.batch_stride = c_starts.strides[longest] as usize;
        }

        let other_axes = (0..sizes.len()).filter(|&axis| axis != longest);
        let starts = [a_starts, b_starts, c_starts].map(|walk| walk.select(other_axes.clone()));
        Self { first, starts }
    }

    fn count(&self) -> usize {
        self.starts[0].count()
    }

    fn iter(&self) -> impl Iterator<Item = Gemm> {
        let [a_starts, b_starts, c_starts] = &self.starts;
        (0..self.count()).map(move |call| {
            let mut gemm = self.first;
            gemm.a.offset = a_starts.offset_at(call);
            gemm.b.offset = b_starts.offset_at(call);
            gemm.c.offset = c_starts.offset_at(call);
            gemm
        })
    }
}
