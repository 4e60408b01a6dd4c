//! The inner loops of one arithmetic in one instruction set.

use super::gather::{self, EncodeRows};
use super::interleave::{self, PackPanel};
use super::levels::{self, LevelKernels};
use super::tile::{TileKernel, multiply_strips};
use crate::simd::{
    Arithmetic, ByteSink, CompiledForInt8, Dot, FloatDot, FloatSink, Register, Sink, Vector,
};
use crate::tuned::tile_table::tile_table;

/// The micro-kernels for each shape of tile, and the loops that bring the operands into their form.
pub(in crate::tuned) struct TileKernels {
    pub arithmetic: Arithmetic,
    pub lanes: usize,
    /// Indexed by the width in vectors and then by the rows, both less one.
    by_shape: Vec<Vec<TileKernel>>,
    pub(super) pack_panel: PackPanel,
    /// Converts left rows of float32, which the arithmetic of float32 has no need of.
    pub(super) encode_rows: Option<EncodeRows>,
    /// What int8 needs for zero points and ranges that differ from row to row.
    pub(super) levels: Option<LevelKernels>,
}

impl TileKernels {
    pub fn float32<V: Register>() -> Self {
        Self::new::<FloatDot<V>, FloatSink<V>>(interleave::pack_floats::<V>)
    }

    pub fn bfloat16<D: Dot + Sink<Register = <D as Dot>::Register>>() -> Self {
        let pack_panel = interleave::pack_bfloat16::<<D as Dot>::Register>;
        Self { encode_rows: Some(gather::encode_rows::<D>), ..Self::new::<D, D>(pack_panel) }
    }

    fn new<D: Dot, S: Sink<Register = D::Register>>(pack_panel: PackPanel) -> Self {
        Self {
            arithmetic: D::ARITHMETIC,
            lanes: D::Register::LANES,
            by_shape: tile_table!(TileKernel, D::TILE_ROWS, |R, W| multiply_strips::<D, S, R, W>),
            pack_panel,
            encode_rows: None,
            levels: None,
        }
    }

    /// The most vectors in a row of a tile.
    pub(super) fn max_vectors(&self) -> usize {
        self.by_shape.len()
    }

    /// The most rows of a tile that is so many vectors wide. A narrower tile has no fewer.
    pub(super) fn max_rows(&self, vectors: usize) -> usize {
        self.by_shape[vectors - 1].len()
    }

    /// The kernel for so many rows, and for a width in columns that is a multiple of the lanes.
    #[inline]
    pub(super) fn kernel(&self, rows: usize, width: usize) -> TileKernel {
        // The shift spares a division.
        let vectors = width >> self.lanes.trailing_zeros();
        self.by_shape[vectors - 1][rows - 1]
    }
}

impl CompiledForInt8 for TileKernels {
    fn compile<D: Dot>() -> Self {
        Self {
            encode_rows: Some(gather::encode_rows::<ByteSink<D::Register>>),
            levels: Some(levels::LevelKernels::new::<D::Register>()),
            ..Self::new::<D, ByteSink<D::Register>>(interleave::pack_int8::<D::Register>)
        }
    }
}
