//! Finds the driver, its GPUs and the libraries that suit them.

use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use tenon_core::{
    Backend, Device, GpuInfo, GpuOptions, Platform, Result, Survey, Unavailable, error, lock,
};

use crate::api::{Cublas, Driver, Nvrtc};
use crate::backend::CudaBackend;
use crate::capturing;
use crate::compiler::Compiler;
use crate::context::Card;
use crate::folders::{Place, places};
use crate::gpu::Gpu;
use crate::search::{CUBLAS, DRIVER, NVRTC, Wanted};

/// The oldest major version of CUDA that is served.
const OLDEST_CUDA: i32 = 12;

/// The process's settings for CUDA.
#[derive(Clone, Debug)]
pub struct CudaOptions {
    /// A folder whose libraries are preferred.
    pub path: Option<PathBuf>,
    /// Whether runs that recur may be captured, and replayed as graphs.
    pub graphs: bool,
}

impl Default for CudaOptions {
    fn default() -> Self {
        Self { path: None, graphs: true }
    }
}

/// NVIDIA's GPUs, as far as `CUDA_VISIBLE_DEVICES` shows them.
pub struct CudaPlatform {
    options: CudaOptions,
    found: OnceLock<(Survey, Option<Installation>)>,
}

/// All that is needed to open GPUs.
struct Installation {
    driver: &'static Driver,
    cublas: &'static Cublas,
    nvrtc: &'static Nvrtc,
    /// Each card, with its context and modules once a back end has needed them.
    cards: Vec<(Card, Mutex<Option<Arc<Gpu>>>)>,
}

impl CudaPlatform {
    /// It looks for nothing yet.
    pub fn new(options: CudaOptions) -> Self {
        let path = options.path.and_then(|path| path::absolute(path).ok());
        Self { options: CudaOptions { path, ..options }, found: OnceLock::new() }
    }

    fn found(&self) -> &(Survey, Option<Installation>) {
        self.found.get_or_init(|| {
            let mut surveyor = Surveyor::default();
            let installation = surveyor.survey(self.options.path.clone());
            let software = format!("{:?}, {}", surveyor.versions, driver_build());
            let gpus = installation.as_ref().map_err(Clone::clone).map(|installation| {
                installation.cards.iter().map(|(card, _)| describe(card, &software)).collect()
            });
            (Survey { trail: surveyor.trail, versions: surveyor.versions, gpus }, installation.ok())
        })
    }
}

impl Platform for CudaPlatform {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn survey(&self) -> Survey {
        self.found().0.clone()
    }

    fn open(
        &self,
        position: usize,
        device: Device,
        options: GpuOptions,
    ) -> Result<Arc<dyn Backend>> {
        let absent = || error!(FailedPrecondition, "CUDA has no device {position}");
        let Installation { driver, cublas, nvrtc, cards } =
            self.found().1.as_ref().ok_or_else(absent)?;
        let (card, gpu) = cards.get(position).ok_or_else(absent)?;
        let gpu = match &mut *lock(gpu) {
            Some(gpu) => gpu.clone(),
            unopened => {
                let compiler = Compiler::new(nvrtc, card)?;
                unopened.insert(Arc::new(Gpu::open(driver, cublas, compiler, card)?)).clone()
            }
        };
        Ok(Arc::new(CudaBackend::new(gpu, device, options, self.options.graphs)))
    }

    fn expect_another_library(&self) {
        capturing::stop("another library's memory is wrapped");
    }

    fn mode(&self) -> &'static str {
        if self.options.graphs && !capturing::is_stopped() { "graphs" } else { "plain launches" }
    }
}

/// The notes that a survey takes on its way.
#[derive(Default)]
struct Surveyor {
    trail: Vec<String>,
    versions: Vec<(String, String)>,
}

impl Surveyor {
    fn survey(&mut self, chosen: Option<PathBuf>) -> Result<Installation, Unavailable> {
        let (driver, cuda) = self.driver(chosen.clone())?;
        let cards = self.cards(driver)?;
        let places = places(chosen.as_deref(), |name| env::var_os(name));

        // NVRTC comes first, since it can tell which cards its version of CUDA has dropped.
        let (nvrtc, version) = NVRTC.find(&places, &mut self.trail, |library| {
            // SAFETY: the file has NVRTC's name, and stays loaded if it is accepted.
            let nvrtc = unsafe { Nvrtc::resolve(library) }.map_err(|why| NVRTC.unusable(why))?;
            let version = suited(&NVRTC, nvrtc.version(), &cuda)?;
            let known = nvrtc.architectures().map_err(|why| NVRTC.unusable(why))?;
            if !cards.iter().any(|card| known.iter().any(|&known| known <= card.architecture)) {
                let why = format!("version {} is too new for {}", dotted(&version), cards[0].name);
                return Err(NVRTC.unusable(why));
            }
            Ok((nvrtc, version))
        })?;
        self.note_version("NVRTC", &version);

        let (cublas, version) = CUBLAS.find(&places, &mut self.trail, |library| {
            // SAFETY: the file has the name of cuBLAS, and stays loaded if it is accepted.
            let cublas = unsafe { Cublas::resolve(library) }.map_err(|why| CUBLAS.unusable(why))?;
            let version = suited(&CUBLAS, cublas.version(), &cuda)?;
            if version[0] > OLDEST_CUDA && cards.iter().all(Card::needs_cuda_12) {
                let why = format!("version {} is too new for {}", dotted(&version), cards[0].name);
                return Err(CUBLAS.unusable(why));
            }
            Ok((cublas, version))
        })?;
        self.note_version("cuBLAS", &version);

        let cards = cards.into_iter().map(|card| (card, Mutex::default())).collect();
        Ok(Installation { driver, cublas: forever(cublas), nvrtc: forever(nvrtc), cards })
    }

    /// The driver, and the newest CUDA that it runs.
    fn driver(
        &mut self,
        chosen: Option<PathBuf>,
    ) -> Result<(&'static Driver, [i32; 2]), Unavailable> {
        let too_old = |why: String| Unavailable {
            reason: format!("the NVIDIA driver is too old: {why}"),
            fix: "update it to version 525 or later".into(),
        };
        let places = Vec::from_iter(chosen.map(Place::Chosen).into_iter().chain([Place::System]));
        let driver = DRIVER.find(&places, &mut self.trail, |library| {
            // SAFETY: the file has the driver's name, and stays loaded if it is accepted.
            unsafe { Driver::resolve(library) }.map_err(too_old)
        })?;
        let mut version = 0;
        // SAFETY: it writes one integer, and needs no `cuInit`.
        unsafe { driver.cuDriverGetVersion(&mut version) }.map_err(not_working)?;
        let cuda = [version / 1000, version % 1000 / 10];
        self.note_version("driver", &cuda);
        if cuda[0] < OLDEST_CUDA {
            return Err(too_old(format!("it runs CUDA {}, not {OLDEST_CUDA}", dotted(&cuda))));
        }
        Ok((forever(driver), cuda))
    }

    /// The cards, of which there is at least one.
    fn cards(&mut self, driver: &Driver) -> Result<Vec<Card>, Unavailable> {
        let visible = env::var("CUDA_VISIBLE_DEVICES").ok();
        self.trail.extend(visible.iter().map(|list| format!("CUDA_VISIBLE_DEVICES is '{list}'")));
        let mut count = 0;
        // SAFETY: the flags must be 0, and the count is one integer.
        match unsafe { driver.cuInit(0).and_then(|()| driver.cuDeviceGetCount(&mut count)) } {
            Err(failure) if failure.code != Driver::NO_DEVICE => return Err(not_working(failure)),
            _ => self.trail.push(format!("devices that the driver shows: {count}")),
        }
        if count == 0 {
            let fix = match visible {
                Some(list) => format!("unset CUDA_VISIBLE_DEVICES, which is '{list}'"),
                None => "check that nvidia-smi lists one; start a container with --gpus all".into(),
            };
            return Err(Unavailable { reason: "the NVIDIA driver finds no device".into(), fix });
        }
        let card = |ordinal| {
            let card = Card::query(driver, ordinal).map_err(not_working)?;
            let (name, capability, memory) = (&card.name, capability(&card), card.memory >> 20);
            self.trail.push(format!(
                "device {ordinal}: {name}, compute capability {capability}, {memory} MiB"
            ));
            Ok(card)
        };
        (0..count).map(card).collect()
    }

    fn note_version(&mut self, component: &str, version: &[i32]) {
        self.trail.push(format!("{component} version: {}", dotted(version)));
        self.versions.push((component.into(), dotted(version)));
    }
}

/// A library's version, if both Tenon and a driver for this CUDA can run it.
fn suited(
    library: &Wanted,
    version: Result<Vec<i32>>,
    cuda: &[i32; 2],
) -> Result<Vec<i32>, Unavailable> {
    let version = version.map_err(|why| library.unusable(why))?;
    let (title, named) = (library.title, dotted(&version));
    if version[0] < OLDEST_CUDA {
        return Err(library.unusable(format_args!("version {named} is too old")));
    }
    if version[0] > cuda[0] {
        let cuda = dotted(cuda);
        return Err(Unavailable {
            reason: format!(
                "the NVIDIA driver is too old for {title} {named}: it runs CUDA {cuda}"
            ),
            fix: format!("update the driver, or {}", library.fix),
        });
    }
    Ok(version)
}

fn not_working(failure: impl Into<tenon_core::Error>) -> Unavailable {
    Unavailable {
        reason: format!("the NVIDIA driver does not work: {}", failure.into()),
        fix: "repair it until nvidia-smi lists the GPU".into(),
    }
}

fn describe(card: &Card, software: &str) -> GpuInfo {
    let Card { name, uuid, .. } = card;
    let capability = capability(card);
    let identity = format!("cuda, {name}, {capability}, {uuid:x}, {software}");
    GpuInfo { name: name.clone(), capability, memory: card.memory as u64, advice: None, identity }
}

fn capability(card: &Card) -> String {
    dotted(&[card.architecture / 10, card.architecture % 10])
}

/// Something that changes with each update of the driver, which itself tells only its CUDA version.
fn driver_build() -> String {
    let kernel_module = fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    // Windows and WSL keep the library in a fixed place.
    let library = match env::var_os("SystemRoot") {
        Some(root) => PathBuf::from(root).join("System32/nvcuda.dll"),
        None => PathBuf::from("/usr/lib/wsl/lib/libcuda.so.1"),
    };
    let changed = fs::metadata(library).and_then(|file| file.modified()).ok();
    format!("{kernel_module} {changed:?}")
}

fn dotted(version: &[i32]) -> String {
    Vec::from_iter(version.iter().map(i32::to_string)).join(".")
}

/// A table lives as long as its library, which is never unloaded.
fn forever<T>(table: T) -> &'static T {
    Box::leak(Box::new(table))
}
