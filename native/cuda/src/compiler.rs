//! Turns CUDA C into an image that the driver loads.

use std::ffi::{CString, c_char};
use std::ptr;

use cudarc::nvrtc::sys::nvrtcProgram;
use tenon_core::{Error, Result, error};

use crate::api::{Failure, Nvrtc};
use crate::context::Card;
use crate::isolation::isolated;

/// NVRTC, set up for one card.
pub(crate) struct Compiler {
    nvrtc: &'static Nvrtc,
    options: [CString; 2],
    /// Whether it makes a cubin. For a card that NVRTC does not know it makes PTX, which only a
    /// driver as new as NVRTC accepts.
    knows_card: bool,
    /// All but the source that decides what it makes.
    pub identity: String,
}

/// The two calls that fetch a product of a program: for its size, and for its bytes.
type Getters = (
    unsafe fn(&Nvrtc, nvrtcProgram, *mut usize) -> Result<(), Failure>,
    unsafe fn(&Nvrtc, nvrtcProgram, *mut c_char) -> Result<(), Failure>,
);

const CUBIN: Getters = (Nvrtc::nvrtcGetCUBINSize, Nvrtc::nvrtcGetCUBIN);
const PTX: Getters = (Nvrtc::nvrtcGetPTXSize, Nvrtc::nvrtcGetPTX);
const LOG: Getters = (Nvrtc::nvrtcGetProgramLogSize, Nvrtc::nvrtcGetProgramLog);

impl Compiler {
    pub fn new(nvrtc: &'static Nvrtc, card: &Card) -> Result<Self> {
        let runnable = nvrtc.architectures()?.into_iter().filter(|&it| it <= card.architecture);
        let nearest = runnable.max().ok_or_else(|| {
            error!(FailedPrecondition, "NVRTC is too new for {}; use that of CUDA 12", card.name)
        })?;
        let knows_card = nearest == card.architecture;
        let kind = if knows_card { "sm" } else { "compute" };
        let options =
            [c_string(&format!("--gpu-architecture={kind}_{nearest}"))?, c"--std=c++17".into()];
        let identity = format!("NVRTC {:?} {options:?}", nvrtc.version()?);
        Ok(Self { nvrtc, options, knows_card, identity })
    }

    /// The image of a source, whose `name` appears in errors.
    pub fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        isolated(|| self.compile_here(name, source))
    }

    fn compile_here(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        let (nvrtc, file, source) = (self.nvrtc, c_string(name)?, c_string(source)?);
        let options = self.options.each_ref().map(|option| option.as_ptr());
        let (mut program, none) = (ptr::null_mut(), ptr::null());
        // SAFETY: the strings outlive the program, which is destroyed after its last use, and each
        // buffer has the size that NVRTC asked for.
        unsafe {
            nvrtc.nvrtcCreateProgram(
                &mut program,
                source.as_ptr(),
                file.as_ptr(),
                0,
                none,
                none,
            )?;
            let fetch = |(size, contents): Getters| {
                let mut length = 0;
                size(nvrtc, program, &mut length)?;
                let mut bytes = vec![0u8; length];
                contents(nvrtc, program, bytes.as_mut_ptr().cast()).map(|()| bytes)
            };
            let image = nvrtc
                .nvrtcCompileProgram(program, options.len() as i32, options.as_ptr())
                .and_then(|()| fetch(if self.knows_card { CUBIN } else { PTX }))
                .map_err(|failure| {
                    let (error, log) = (Error::from(failure), fetch(LOG).unwrap_or_default());
                    let log = String::from_utf8_lossy(&log).replace('\0', "");
                    Error::from_driver(
                        error.kind(),
                        format!("compiling {name}: {error}\n{log}").trim_end(),
                    )
                });
            nvrtc.nvrtcDestroyProgram(&mut program)?;
            image
        }
    }
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Internal, "a kernel's source has a zero byte"))
}
