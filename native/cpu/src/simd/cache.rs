//! The size of a core's second-level cache, by which kernels choose their blocks.

use std::sync::LazyLock;

/// What is assumed where the CPU does not tell.
const DEFAULT_BYTES: usize = 512 << 10;

/// A cache that is larger than this is shared by several cores.
const MAX_BYTES: usize = 2 << 20;
const MIN_BYTES: usize = 256 << 10;

static BYTES: LazyLock<usize> =
    LazyLock::new(|| reported_bytes().unwrap_or(DEFAULT_BYTES).clamp(MIN_BYTES, MAX_BYTES));

/// The bytes of the second-level cache that one core can count on.
pub(crate) fn cache_bytes() -> usize {
    *BYTES
}

#[cfg(target_arch = "x86_64")]
fn reported_bytes() -> Option<usize> {
    let cache = raw_cpuid::CpuId::new().get_cache_parameters()?.find(|cache| cache.level() == 2)?;
    let lines = cache.associativity() * cache.physical_line_partitions() * cache.sets();
    Some(lines * cache.coherency_line_size())
}

/// Other architectures tell only the operating system.
#[cfg(not(target_arch = "x86_64"))]
fn reported_bytes() -> Option<usize> {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
    Some(size.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
}
