//! Flushing subnormal floats to zero during a run, as TensorFlow does on a CPU.
//!
//! Intel's cores take about a hundred times as long over subnormals, and an optimizer's moving
//! averages decay into that range. The mode is a register of each thread. That register is MXCSR on
//! x86-64, and FPCR on AArch64.

#![allow(unsafe_code)]

/// Runs `work` with this thread's subnormals flushed to zero, and then restores the thread's mode.
#[inline]
pub fn without_subnormals<R>(work: impl FnOnce() -> R) -> R {
    in_mode(mode::get() | mode::FLUSH, work)
}

/// Runs `work` with subnormals kept, for a library whose results are wrong without them.
pub fn with_subnormals<R>(work: impl FnOnce() -> R) -> R {
    in_mode(mode::get() & !mode::FLUSH, work)
}

#[inline]
fn in_mode<R>(wanted: mode::Mode, work: impl FnOnce() -> R) -> R {
    /// Restores the mode even if the work panics.
    struct Restore(mode::Mode);

    impl Drop for Restore {
        fn drop(&mut self) {
            mode::set(self.0);
        }
    }

    let _earlier = Restore(mode::get());
    mode::set(wanted);
    work()
}

#[cfg(target_arch = "x86_64")]
mod mode {
    use std::arch::asm;

    pub type Mode = u32;

    /// MXCSR's flush-to-zero bit, for results, and its denormals-are-zero bit, for operands.
    pub const FLUSH: Mode = 1 << 15 | 1 << 6;

    #[inline]
    pub fn get() -> Mode {
        let mut mode = 0;
        // SAFETY: it writes these four bytes and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    #[inline]
    pub fn set(mode: Mode) {
        // SAFETY: the bits are valid. The compiler assumes the default mode when it folds
        // constants, but no index or length depends on whether a subnormal is zero.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod mode {
    use std::arch::asm;

    pub type Mode = u64;

    /// FPCR's flush-to-zero bit, which covers both operands and results.
    pub const FLUSH: Mode = 1 << 24;

    #[inline]
    pub fn get() -> Mode {
        let mode;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    #[inline]
    pub fn set(mode: Mode) {
        // SAFETY: as on x86-64.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack, preserves_flags)) };
    }
}

/// Other architectures keep their subnormals.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod mode {
    pub type Mode = u32;

    pub const FLUSH: Mode = 0;

    pub fn get() -> Mode {
        0
    }

    pub fn set(_: Mode) {}
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn the_mode_lasts_as_long_as_the_work() {
    use std::hint::black_box;
    let subnormal_bits = || black_box(black_box(f32::MIN_POSITIVE) / 2.0).to_bits();
    assert_eq!(without_subnormals(subnormal_bits), 0);
    assert_ne!(without_subnormals(|| with_subnormals(subnormal_bits)), 0);
    assert_ne!(subnormal_bits(), 0);
}
