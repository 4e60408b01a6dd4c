//! What the CPU can do, as a set of features, and the choice of a kernel variant by those.
//!
//! Features do not form a ladder: a CPU may have VNNI without AVX-512, or AVX-512 without BF16. So
//! each variant lists what it needs. [`Isa`] is only the user's limit on the features in use.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use tenon_core::{Error, refuse};

/// A family of vector instructions, from the narrowest to the widest. As the setting
/// `tenon.cpu.simd`, it allows itself and all narrower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// Plain Rust, for any CPU.
    Portable,
    /// Arm's 128-bit vectors.
    Neon,
    /// x86's 256-bit vectors, with fused multiply-add.
    Avx2,
    /// x86's 512-bit vectors.
    Avx512,
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "portable" => Self::Portable,
            "neon" => Self::Neon,
            "avx2" => Self::Avx2,
            "avx512" => Self::Avx512,
            _ => refuse!("'{name}' is none of avx512, avx2, neon and portable"),
        })
    }
}

/// An optional extension of an architecture's instructions.
///
/// Another one needs a name here and a line in each of [`Feature::ALL`], [`Feature::family`] and
/// [`Feature::is_detected`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    Neon,
    NeonDotProduct,
    NeonBf16,
    /// With fused multiply-add.
    Avx2,
    AvxVnni,
    /// The parts F, BW, DQ and VL, which all its CPUs but the Xeon Phi have.
    Avx512,
    Avx512Vnni,
    Avx512Vbmi,
    Avx512Bf16,
}

impl Feature {
    const ALL: [Self; 9] = [
        Self::Neon,
        Self::NeonDotProduct,
        Self::NeonBf16,
        Self::Avx2,
        Self::AvxVnni,
        Self::Avx512,
        Self::Avx512Vnni,
        Self::Avx512Vbmi,
        Self::Avx512Bf16,
    ];

    /// The narrowest limit under which the feature may be used.
    fn family(self) -> Isa {
        match self {
            Self::Neon | Self::NeonDotProduct | Self::NeonBf16 => Isa::Neon,
            Self::Avx2 | Self::AvxVnni => Isa::Avx2,
            Self::Avx512 | Self::Avx512Vnni | Self::Avx512Vbmi | Self::Avx512Bf16 => Isa::Avx512,
        }
    }

    /// Whether the CPU has the feature, and the operating system supports it.
    #[cfg(target_arch = "x86_64")]
    fn is_detected(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Avx2 => has!("avx2") && has!("fma"),
            Self::AvxVnni => has!("avxvnni"),
            Self::Avx512 => {
                has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
            }
            Self::Avx512Vnni => has!("avx512vnni"),
            Self::Avx512Vbmi => has!("avx512vbmi"),
            Self::Avx512Bf16 => has!("avx512bf16"),
            _ => false,
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn is_detected(self) -> bool {
        use std::arch::is_aarch64_feature_detected as has;
        match self {
            // It is a mandatory part of the architecture.
            Self::Neon => true,
            Self::NeonDotProduct => has!("dotprod"),
            Self::NeonBf16 => has!("bf16"),
            _ => false,
        }
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fn is_detected(self) -> bool {
        false
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// One implementation of some kernels, with the features that it needs.
pub(crate) struct Variant<T> {
    needs: &'static [Feature],
    build: fn() -> T,
}

impl<T> Variant<T> {
    pub fn new(needs: &'static [Feature], build: fn() -> T) -> Self {
        Self { needs, build }
    }

    /// The widest family of instructions that it uses.
    pub fn isa(&self) -> Isa {
        self.needs.iter().map(|feature| feature.family()).max().unwrap_or(Isa::Portable)
    }

    /// Builds the kernels. Panics if the CPU could not run them.
    pub fn build(&self) -> T {
        assert!(CpuFeatures::up_to(None).supports(self), "the CPU lacks one of {:?}", self.needs);
        (self.build)()
    }
}

impl<T> fmt::Debug for Variant<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.needs.first() {
            Some(feature) => feature.fmt(f),
            None => f.write_str("Portable"),
        }
    }
}

/// A set of features that kernels may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CpuFeatures(u32);

static DETECTED: LazyLock<CpuFeatures> =
    LazyLock::new(|| CpuFeatures::matching(Feature::is_detected));

impl CpuFeatures {
    /// The features of this CPU, without those of families wider than `limit`.
    pub fn up_to(limit: Option<Isa>) -> Self {
        limit.map_or(*DETECTED, |limit| DETECTED.limited_to(limit))
    }

    /// Returns the first variant whose needs are all met, so they should come best first.
    pub fn choose<T>(self, variants: Vec<Variant<T>>) -> Option<Variant<T>> {
        variants.into_iter().find(|variant| self.supports(variant))
    }

    pub fn supports<T>(self, variant: &Variant<T>) -> bool {
        variant.needs.iter().all(|&feature| self.contains(feature))
    }

    fn contains(self, feature: Feature) -> bool {
        self.0 & feature.bit() != 0
    }

    fn limited_to(self, limit: Isa) -> Self {
        Self::matching(|feature| self.contains(feature) && feature.family() <= limit)
    }

    fn matching(is_member: impl Fn(Feature) -> bool) -> Self {
        Self(Feature::ALL.into_iter().filter(|&feature| is_member(feature)).map(Feature::bit).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::Feature::{Avx2, Avx512, Neon};
    use super::*;

    /// The family that a CPU with these features gets under a limit.
    fn chosen(cpu: &[Feature], limit: Isa) -> Isa {
        let needs: [&[Feature]; 4] = [&[Avx512, Avx2], &[Avx2], &[Neon], &[]];
        let variants = needs.map(|needs| Variant::new(needs, || ())).into();
        let features = CpuFeatures::matching(|feature| cpu.contains(&feature));
        features.limited_to(limit).choose(variants).unwrap().isa()
    }

    #[test]
    fn a_variant_needs_all_of_its_features() {
        assert_eq!(chosen(&[Avx2, Avx512], Isa::Avx512), Isa::Avx512);
        assert_eq!(chosen(&[Avx2], Isa::Avx512), Isa::Avx2);
        assert_eq!(chosen(&[Avx512], Isa::Avx512), Isa::Portable);
    }

    #[test]
    fn a_limit_allows_narrower_families_of_any_architecture() {
        assert_eq!(chosen(&[Avx2, Avx512], Isa::Avx2), Isa::Avx2);
        assert_eq!(chosen(&[Avx2, Avx512], Isa::Neon), Isa::Portable);
        assert_eq!(chosen(&[Neon], Isa::Avx2), Isa::Neon);
        assert_eq!(chosen(&[Neon], Isa::Portable), Isa::Portable);
    }
}
