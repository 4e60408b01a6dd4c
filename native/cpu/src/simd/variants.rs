//! The lists of this architecture's variants, best first, and the choice among them.
//!
//! There is a list for each family of kernels, since their features vary on their own: a CPU may
//! have VNNI without AVX-512, or AVX-512 without BF16.

#[cfg(target_arch = "aarch64")]
use super::{arm_dots, neon};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512, x86_dots};

#[allow(unused_imports, reason = "an architecture with plain Rust alone needs no features")]
use super::features::Feature::*;
#[cfg(test)]
use super::portable::PortableBf16;
use super::portable::{Portable, PortableInt8};
use super::{CpuFeatures, Dot, Isa, Lookup, Register, Sink, Variant, lookup};

/// Something that is compiled once for each vector type, such as a table of inner loops.
pub(crate) trait Compiled: Sized {
    /// Builds the one for `V`.
    fn compile<V: Register>() -> Self;

    /// Builds one for each instruction set that the CPU has, with its name. A portable one with
    /// AVX-512's 16 lanes and tiles follows, so that any CPU can test those.
    #[cfg(test)]
    fn variants() -> Vec<(String, Self)> {
        let mut variants = all_supported(vector_variants());
        variants.push(("16 lanes".into(), Self::compile::<Portable<16>>()));
        variants
    }
}

/// Something that is compiled once for each int8 multiply-add.
pub(crate) trait CompiledForInt8: Sized {
    fn compile<D: Dot>() -> Self;

    /// Builds the best one that these features allow.
    fn best(features: CpuFeatures) -> Self {
        features.choose(int8_variants()).expect(NEEDS_NO_FEATURE).build()
    }

    /// Builds each one that the CPU can run, with its name.
    #[cfg(test)]
    fn variants() -> Vec<(String, Self)> {
        all_supported(int8_variants())
    }
}

/// Something that is compiled once for each set of bfloat16 instructions.
pub(crate) trait CompiledForBFloat16: Sized {
    fn compile<D: Dot + Sink<Register = <D as Dot>::Register>>() -> Self;

    /// Builds the best one that these features allow, or says why float32 is the better choice.
    fn best(features: CpuFeatures) -> Result<Self, &'static str> {
        let on_this_cpu = CpuFeatures::up_to(None).choose(bfloat16_variants::<Self>());
        match features.choose(bfloat16_variants()) {
            _ if on_this_cpu.is_none() => Err("this CPU has no bfloat16 instructions"),
            _ if has_slow_bfloat16() => Err("this CPU's bfloat16 instructions are no faster"),
            None => Err("tenon.cpu.simd rules out this CPU's bfloat16 instructions"),
            Some(variant) => Ok(variant.build()),
        }
    }

    /// Builds each one that the CPU can run, and a stand-in in plain Rust, with their names.
    #[cfg(test)]
    fn variants() -> Vec<(String, Self)> {
        let mut variants = all_supported(bfloat16_variants());
        variants.push(("a stand-in for bfloat16".into(), Self::compile::<PortableBf16>()));
        variants
    }
}

const NEEDS_NO_FEATURE: &str = "the portable variant needs no feature";

fn vector_variants<T: Compiled>() -> Vec<Variant<T>> {
    vec![
        #[cfg(target_arch = "x86_64")]
        Variant::new(avx512::FEATURES, T::compile::<avx512::Avx512>),
        #[cfg(target_arch = "x86_64")]
        Variant::new(avx2::FEATURES, T::compile::<avx2::Avx2>),
        #[cfg(target_arch = "aarch64")]
        Variant::new(neon::FEATURES, T::compile::<neon::Neon>),
        Variant::new(&[], T::compile::<Portable<4>>),
    ]
}

fn int8_variants<T: CompiledForInt8>() -> Vec<Variant<T>> {
    vec![
        #[cfg(target_arch = "x86_64")]
        Variant::new(&[Avx512Vnni, Avx512, Avx2], T::compile::<x86_dots::Avx512Vnni>),
        #[cfg(target_arch = "x86_64")]
        Variant::new(&[AvxVnni, Avx2], T::compile::<x86_dots::AvxVnni>),
        #[cfg(target_arch = "x86_64")]
        Variant::new(avx512::FEATURES, T::compile::<x86_dots::Avx512Widening>),
        #[cfg(target_arch = "x86_64")]
        Variant::new(avx2::FEATURES, T::compile::<x86_dots::Avx2Widening>),
        #[cfg(target_arch = "aarch64")]
        Variant::new(&[NeonDotProduct, Neon], T::compile::<arm_dots::NeonDotProduct>),
        Variant::new(&[], T::compile::<PortableInt8>),
    ]
}

fn bfloat16_variants<T: CompiledForBFloat16>() -> Vec<Variant<T>> {
    vec![
        #[cfg(target_arch = "x86_64")]
        Variant::new(&[Avx512Bf16, Avx512, Avx2], T::compile::<x86_dots::Avx512Bf16>),
        #[cfg(target_arch = "aarch64")]
        Variant::new(&[NeonBf16, Neon], T::compile::<arm_dots::NeonBf16>),
    ]
}

/// Intel's `vdpbf16ps` does no more multiplications in a cycle than its float32 multiply-add, and
/// on Sapphire Rapids half as many.
fn has_slow_bfloat16() -> bool {
    #[cfg(target_arch = "x86_64")]
    if let Some(vendor) = raw_cpuid::CpuId::new().get_vendor_info() {
        return vendor.as_str() == "GenuineIntel";
    }
    false
}

/// The best variant of `T` that these features allow.
pub(crate) fn best_variant<T: Compiled>(features: CpuFeatures) -> Variant<T> {
    features.choose(vector_variants()).expect(NEEDS_NO_FEATURE)
}

/// The best table lookup that these features allow.
pub(crate) fn best_lookup(features: CpuFeatures) -> Lookup {
    features.choose(lookup::variants()).expect(NEEDS_NO_FEATURE).build()
}

/// Each table lookup that the CPU can run, with its name.
#[cfg(test)]
pub(crate) fn lookups() -> Vec<(String, Lookup)> {
    all_supported(lookup::variants())
}

/// Builds the variants that the CPU can run, each with its features as its name.
#[cfg(test)]
fn all_supported<T>(variants: Vec<Variant<T>>) -> Vec<(String, T)> {
    let supported = variants.iter().filter(|variant| CpuFeatures::up_to(None).supports(variant));
    supported.map(|variant| (format!("{variant:?}"), variant.build())).collect()
}

impl Isa {
    /// The instruction sets that this CPU has, from the narrowest to the widest.
    pub fn available() -> Vec<Self> {
        /// Stands for any kernel, since all have the same variants.
        struct AnyKernel;

        impl Compiled for AnyKernel {
            fn compile<V: Register>() -> Self {
                Self
            }
        }

        let cpu = CpuFeatures::up_to(None);
        let variants = vector_variants::<AnyKernel>();
        variants.iter().rev().filter(|variant| cpu.supports(variant)).map(Variant::isa).collect()
    }
}
