//! What the driver tells about a GPU before any context exists.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUdevice, CUuuid};
use tenon_core::Result;

use crate::api::Driver;

/// Turing's compute capability, which is the oldest that CUDA 13 supports.
const TURING: i32 = 75;

/// The first architecture that multiplies bfloat16.
const AMPERE: i32 = 80;

/// Hopper's compute capability.
const HOPPER: i32 = 90;

/// The properties of one GPU.
#[derive(Clone)]
pub(crate) struct Card {
    /// Its number among the devices that the driver shows.
    pub ordinal: i32,
    pub name: String,
    /// The compute capability, with 9.0 as 90.
    pub architecture: i32,
    pub multiprocessors: usize,
    /// Its memory in bytes.
    pub memory: usize,
    pub uuid: u128,
    /// Whether the system ends a kernel that runs for long.
    pub has_watchdog: bool,
    pub(super) device: CUdevice,
}

impl Card {
    pub fn query(driver: &Driver, ordinal: i32) -> Result<Self> {
        let mut device = 0;
        let mut name = [0u8; 256];
        let mut memory = 0;
        let mut uuid = CUuuid { bytes: [0; 16] };
        // SAFETY: each call writes one value, or a name of at most the given length.
        unsafe {
            driver.cuDeviceGet(&mut device, ordinal)?;
            driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)?;
            driver.cuDeviceTotalMem_v2(&mut memory, device)?;
            driver.cuDeviceGetUuid_v2(&mut uuid, device)?;
        }

        let attribute = |attribute| -> Result<i32> {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.cuDeviceGetAttribute(&mut value, attribute, device) }?;
            Ok(value)
        };
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: 10 * major + minor,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            memory,
            uuid: bytemuck::cast(uuid.bytes),
            has_watchdog: attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            device,
        })
    }

    /// The compute capability as NVIDIA writes it, such as `9.0`.
    pub fn capability(&self) -> String {
        format!("{}.{}", self.architecture / 10, self.architecture % 10)
    }

    /// Whether it is too old for the libraries of CUDA 13.
    pub fn needs_cuda_12(&self) -> bool {
        self.architecture < TURING
    }

    /// Whether cuBLAS multiplies bfloat16 on it.
    pub fn has_bfloat16(&self) -> bool {
        self.architecture >= AMPERE
    }

    pub fn is_hopper_or_later(&self) -> bool {
        self.architecture >= HOPPER
    }
}
