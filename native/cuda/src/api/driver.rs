//! The driver's entry points, all of which CUDA 12.0 and 13 share.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUgraph, CUgraphExec,
    CUmodule, CUpointer_attribute, CUstream, CUstreamCaptureMode, CUuuid,
};
use tenon_core::ErrorKind::{FailedPrecondition, Internal};

use super::{Failure, OUT_OF_MEMORY, UNEXPECTED, entry_points};

entry_points! { Driver [cuGetErrorName: unsafe extern "C" fn(u32, *mut *const c_char) -> u32]:
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemFreeHost(memory: *mut c_void);
    cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: CUdeviceptr);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext,
        bytes: usize, stream: CUstream
    );
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphDestroy(graph: CUgraph);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

impl Driver {
    pub const INVALID_VALUE: u32 = 1;
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const NO_DEVICE: u32 = 100;
    pub const CAPTURE_INVALIDATED: u32 = 901;
    pub const UNKNOWN: u32 = 999;

    fn failure(&self, call: &str, code: u32) -> Failure {
        let advice = match code {
            Self::OUT_OF_MEMORY => OUT_OF_MEMORY,
            34 => (FailedPrecondition, "take the toolkit's stubs folder off the library path"),
            46 => (FailedPrecondition, "another process has the GPU to itself; choose another"),
            222 => (FailedPrecondition, "update the driver, or use an NVRTC that knows this GPU"),
            802 => (FailedPrecondition, "start nvidia-fabricmanager"),
            803 | 804 => (
                FailedPrecondition,
                "the driver's library and its kernel module differ; reboot, or reinstall it",
            ),
            // The errors that NVIDIA documents as leaving the process in an inconsistent state.
            214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 911 => {
                (Internal, "the process must restart to use the GPU again")
            }
            _ => UNEXPECTED,
        };
        Failure::new(call, code, self.status_name(code), advice)
    }

    fn status_name(&self, code: u32) -> &str {
        let mut name = ptr::null();
        // SAFETY: the call takes any integer, and gives null or a static C string.
        unsafe {
            (self.cuGetErrorName)(code, &mut name);
            let name = (!name.is_null()).then(|| CStr::from_ptr(name));
            name.and_then(|name| name.to_str().ok()).unwrap_or("an unknown error")
        }
    }
}
