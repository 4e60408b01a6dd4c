//! A card, and its primary context.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUctx_st, CUdevice, CUuuid};
use tenon_core::Result;

use crate::api::{Driver, Failure, Handle};

/// What the driver tells of a GPU with no context.
#[derive(Clone)]
pub(crate) struct Card {
    pub ordinal: i32,
    pub name: String,
    /// The compute capability, with 9.0 as 90.
    pub architecture: i32,
    pub multiprocessors: usize,
    pub memory: usize,
    pub uuid: u128,
    /// Whether the system ends a kernel that runs for long.
    pub has_watchdog: bool,
    device: CUdevice,
}

impl Card {
    pub fn query(driver: &Driver, ordinal: i32) -> Result<Self> {
        let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
        let mut uuid = CUuuid { bytes: [0; 16] };
        // SAFETY: each call writes one value, or a name of at most the given length.
        unsafe {
            driver.cuDeviceGet(&mut device, ordinal)?;
            driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device)?;
            driver.cuDeviceTotalMem_v2(&mut memory, device)?;
            driver.cuDeviceGetUuid_v2(&mut uuid, device)?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value)
        };
        Ok(Self {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            architecture: attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            memory,
            uuid: bytemuck::cast(uuid.bytes),
            has_watchdog: attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
            device,
        })
    }

    /// Whether it is older than Turing, where CUDA 13 starts.
    pub fn needs_cuda_12(&self) -> bool {
        self.architecture < 75
    }
}

/// A share in the context that all libraries of the process use for a card.
pub(crate) struct Context {
    pub card: Card,
    pub handle: Handle<CUctx_st>,
    driver: &'static Driver,
}

impl Context {
    pub fn retain(driver: &'static Driver, card: &Card) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the device came from this driver.
        unsafe { driver.cuDevicePrimaryCtxRetain(&mut handle, card.device) }?;
        Ok(Self { card: card.clone(), handle: Handle(handle), driver })
    }

    /// Does `work` with this context current on the calling thread, then restores the caller's.
    pub fn enter<R, E: From<Failure>>(
        &self,
        work: impl FnOnce(&Driver) -> Result<R, E>,
    ) -> Result<R, E> {
        struct Entered(&'static Driver);
        impl Drop for Entered {
            fn drop(&mut self) {
                // SAFETY: it pops what was pushed below.
                _ = unsafe { self.0.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
            }
        }
        // SAFETY: the context is retained.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.handle.0) }?;
        let entered = Entered(self.driver);
        work(entered.0)
    }

    /// As [`Self::enter`] for a destructor, which can only log a failure.
    pub fn clean_up(&self, work: impl FnOnce(&Driver) -> Result<(), Failure>) {
        if let Err(failure) = self.enter(work) {
            log::debug!("{}", tenon_core::Error::from(failure));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all that was made in the context holds it, and so is gone.
        _ = unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.card.device) };
    }
}
