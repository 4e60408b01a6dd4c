//! The entry points of NVRTC.

use std::ffi::{c_char, c_int};

use cudarc::nvrtc::sys::{self, nvrtcProgram};
use tenon_core::{ErrorKind, Result};

use super::{Failure, UNEXPECTED, entry_points};

entry_points! { Nvrtc:
    nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    nvrtcGetNumSupportedArchs(count: *mut c_int);
    nvrtcGetSupportedArchs(architectures: *mut c_int);
    nvrtcCreateProgram(
        program: *mut nvrtcProgram, source: *const c_char, name: *const c_char,
        header_count: c_int, headers: *const *const c_char, header_names: *const *const c_char
    );
    nvrtcDestroyProgram(program: *mut nvrtcProgram);
    nvrtcCompileProgram(program: nvrtcProgram, count: c_int, options: *const *const c_char);
    nvrtcGetProgramLogSize(program: nvrtcProgram, bytes: *mut usize);
    nvrtcGetProgramLog(program: nvrtcProgram, log: *mut c_char);
    nvrtcGetCUBINSize(program: nvrtcProgram, bytes: *mut usize);
    nvrtcGetCUBIN(program: nvrtcProgram, cubin: *mut c_char);
    nvrtcGetPTXSize(program: nvrtcProgram, bytes: *mut usize);
    nvrtcGetPTX(program: nvrtcProgram, ptx: *mut c_char);
}

impl Nvrtc {
    /// Major and minor.
    pub fn version(&self) -> Result<Vec<i32>> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { self.nvrtcVersion(&mut major, &mut minor) }?;
        Ok(vec![major, minor])
    }

    /// The compute capabilities that it compiles for, with 9.0 as 90.
    pub fn architectures(&self) -> Result<Vec<i32>> {
        let mut count = 0;
        // SAFETY: the list is as long as the first call says.
        unsafe {
            self.nvrtcGetNumSupportedArchs(&mut count)?;
            let mut architectures = vec![0; count as usize];
            self.nvrtcGetSupportedArchs(architectures.as_mut_ptr())?;
            Ok(architectures)
        }
    }

    fn failure(&self, call: &str, code: u32) -> Failure {
        let (name, advice) = match code {
            1 => ("NVRTC_ERROR_OUT_OF_MEMORY", (ErrorKind::ResourceExhausted, "free host memory")),
            5 => ("NVRTC_ERROR_INVALID_OPTION", UNEXPECTED),
            6 => ("NVRTC_ERROR_COMPILATION", (ErrorKind::Internal, "please report this")),
            7 => (
                "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
                (ErrorKind::FailedPrecondition, "put nvrtc-builtins in the same folder as NVRTC"),
            ),
            _ => ("an unknown error", UNEXPECTED),
        };
        Failure::new(call, code, name, advice)
    }
}
