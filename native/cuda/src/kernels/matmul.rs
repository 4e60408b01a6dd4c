//! Products of float matrices, by cuBLAS.

use tenon_core::op::{MatMul, MatMulGeometry};
use tenon_core::{Launch, Result, Strided};

use super::epilogue::apply_in_place;
use super::{Gemm, Site};
use crate::watchdog::PIECE_SECONDS;

pub(super) fn specialize(matmul: &MatMul, site: Site) -> Result<Launch> {
    let batches = Batches::new(matmul, matmul.geometry(site.inputs, &site.outputs[0]));
    batches.first.check()?;
    let call_seconds = site.watched_seconds / batches.starts[0].count() as f64;
    let pieces = (call_seconds / PIECE_SECONDS).ceil().max(1.0);
    let piece_seconds = call_seconds / pieces;
    // Each piece makes room for itself.
    let site = Site { watched_seconds: 0.0, ..site };
    let mut epilogue = apply_in_place(&site, matmul.epilogue)?;
    site.launch(move |stream, inputs, outputs| {
        let (a, b, c) = (inputs[0], inputs[1], &outputs[0]);
        if a.is_empty() {
            stream.zero(c)?;
        } else {
            for piece in batches.iter().flat_map(|gemm| gemm.cut(pieces as usize)) {
                stream.make_room_for(piece_seconds)?;
                stream.gemm(&piece, a, b, c)?;
            }
        }
        epilogue(stream, inputs, c)
    })
}

/// The calls that make up a product. One call steps along one leading axis, so it takes the
/// longest. There are others only if a and b are broadcast along different axes.
struct Batches {
    first: Gemm,
    /// Where each call starts in a, b and c.
    starts: [Strided; 3],
}

impl Batches {
    fn new(matmul: &MatMul, geometry: MatMulGeometry) -> Self {
        let MatMulGeometry { m, k, n, a_starts, b_starts } = geometry;
        let sizes = a_starts.sizes.clone();
        let c_starts = Strided::contiguous(&[&sizes[..], &[m * n]].concat());
        let walks = [a_starts, b_starts, c_starts];

        let longest = (0..sizes.len()).max_by_key(|&axis| sizes[axis]).expect("a walk has an axis");
        let mut first =
            Gemm::packed(sizes[longest], [m, k, n], [matmul.transpose_a, matmul.transpose_b]);
        if first.batch > 1 {
            [first.a.stride, first.b.stride, first.c.stride] =
                walks.each_ref().map(|walk| walk.strides[longest] as usize);
        }
        let others = (0..sizes.len()).filter(|&axis| axis != longest);
        Self { first, starts: walks.map(|walk| walk.select(others.clone())) }
    }

    fn iter(&self) -> impl Iterator<Item = Gemm> {
        (0..self.starts[0].count()).map(|call| {
            let mut gemm = self.first;
            [gemm.a.offset, gemm.b.offset, gemm.c.offset] =
                self.starts.each_ref().map(|walk| walk.offset_at(call));
            gemm
        })
    }
}
