//! The tables of inner loops, which are all that is compiled for each instruction set.

use std::sync::Arc;

use tenon_core::bf16;

use super::codec::{self, Decoders, Encode};
use super::depthwise::DepthwiseKernels;
use super::finish::{self, Finish};
use super::product::{self, TileKernels};
use super::{filter_gradient, fold, functions, pool_gradient, rows, winograd};
use crate::fused::Encoding;
use crate::simd::{
    self, ByteSink, Compiled, CompiledForBFloat16, CompiledForInt8, CpuFeatures, Dot, FloatSink,
    Isa, Level, Lookup, Register, Sink,
};

/// All the inner loops that one back end uses.
pub(crate) struct Routines {
    pub(super) vector: VectorRoutines,
    pub(super) int8: Arc<TileKernels>,
    /// The loops for bfloat16, or why there are none.
    pub(super) bfloat16: Result<BFloat16Routines, &'static str>,
    pub(super) lookup: Lookup,
}

impl Routines {
    /// The best ones that these features allow, and the instruction set of their vectors.
    pub fn best(features: CpuFeatures) -> (Self, Isa) {
        let variant = simd::best_variant::<VectorRoutines>(features);
        let routines = Self {
            vector: variant.build(),
            int8: Arc::new(TileKernels::best(features)),
            bfloat16: BFloat16Routines::best(features),
            lookup: simd::best_lookup(features),
        };
        (routines, variant.isa())
    }

    /// Enough sets, with their names, that every variant which the CPU can run is in one of them.
    #[cfg(test)]
    pub fn variants() -> Vec<(String, Self)> {
        fn cycled<T>(variants: fn() -> Vec<(String, T)>, index: usize) -> (String, T) {
            let mut all = variants();
            all.swap_remove(index % all.len())
        }

        let count = VectorRoutines::variants().len().max(TileKernels::variants().len());
        let set = |index| {
            let (vector_name, vector) = cycled(VectorRoutines::variants, index);
            let (int8_name, int8) = cycled(TileKernels::variants, index);
            let (bfloat16_name, bfloat16) = cycled(BFloat16Routines::variants, index);
            let (_, lookup) = cycled(simd::lookups, index);
            let name = format!("{vector_name} with {int8_name} and {bfloat16_name}");
            (name, Self { vector, int8: Arc::new(int8), bfloat16: Ok(bfloat16), lookup })
        };
        (0..count).map(set).collect()
    }

    /// The loops that store an encoding, unless the CPU lacks their instructions.
    pub(super) fn writers(&self, encoding: Encoding) -> Option<&Writers> {
        match encoding {
            Encoding::Plain => Some(&self.vector.float_writers),
            Encoding::Levels(_) => Some(&self.vector.level_writers),
            Encoding::BFloat16 => Some(&self.bfloat16.as_ref().ok()?.writers),
            Encoding::DynamicRange(_) => None,
        }
    }
}

/// The loops that need nothing but a vector type.
pub(super) struct VectorRoutines {
    pub tiles: Arc<TileKernels>,
    pub gemv: product::Gemv,
    pub depthwise: DepthwiseKernels,
    pub depthwise_of_levels: DepthwiseKernels,
    pub small_groups: DepthwiseKernels,
    pub filter_gradient: filter_gradient::FilterGradientKernels,
    /// The inner loop of pooling's gradient.
    pub unpool: pool_gradient::Unpool,
    pub functions: functions::ElementwiseKernels,
    pub folds: fold::FoldKernels,
    pub rows: rows::RowKernels,
    pub winograd: winograd::WinogradKernels,
    pub decoders: Decoders,
    float_writers: Writers,
    level_writers: Writers,
}

impl Compiled for VectorRoutines {
    fn compile<V: Register>() -> Self {
        Self {
            tiles: Arc::new(TileKernels::float32::<V>()),
            gemv: product::gemv::<V>,
            depthwise: DepthwiseKernels::new::<FloatSink<V>, f32>(),
            depthwise_of_levels: DepthwiseKernels::new::<ByteSink<V>, Level>(),
            small_groups: DepthwiseKernels::grouped::<V>(),
            filter_gradient: Compiled::compile::<V>(),
            unpool: pool_gradient::unpool::<V>,
            functions: Compiled::compile::<V>(),
            folds: Compiled::compile::<V>(),
            rows: Compiled::compile::<V>(),
            winograd: Compiled::compile::<V>(),
            decoders: Compiled::compile::<V>(),
            float_writers: Writers::new::<FloatSink<V>>(),
            level_writers: Writers::new::<ByteSink<V>>(),
        }
    }
}

/// The loops that only a CPU with bfloat16 instructions has a use for.
pub(super) struct BFloat16Routines {
    pub tiles: Arc<TileKernels>,
    pub depthwise: DepthwiseKernels,
    pub winograd: winograd::PatchKernels,
    writers: Writers,
}

impl CompiledForBFloat16 for BFloat16Routines {
    fn compile<D: Dot + Sink<Register = <D as Dot>::Register>>() -> Self {
        Self {
            tiles: Arc::new(TileKernels::bfloat16::<D>()),
            depthwise: DepthwiseKernels::new::<D, bf16>(),
            winograd: winograd::PatchKernels::narrow::<D>(),
            writers: Writers::new::<D>(),
        }
    }
}

/// The loops that store one type of element.
pub(super) struct Writers {
    pub encode: Encode,
    pub finish: Finish,
}

impl Writers {
    fn new<S: Sink>() -> Self {
        Self { encode: codec::encode::<S>, finish: finish::finish::<S> }
    }
}
