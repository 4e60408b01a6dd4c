//! Finds the adapters that a graphics driver offers.

use std::env;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_core::{
    Backend, Device, GpuInfo, GpuOptions, Platform, Result, Survey, Unavailable, error, lock,
};
use wgpu::{Adapter, AdapterInfo, DeviceType};

use crate::backend::WgpuBackend;
use crate::gpu::{Gpu, shortcoming};
use crate::instance;

const NVIDIA: u32 = 0x10de;

/// The GPUs that Vulkan, Metal or DirectX 12 reach, discrete ones first.
pub struct WgpuPlatform {
    allows_software: bool,
    found: OnceLock<(Survey, Vec<Card>)>,
}

/// An adapter, with its device once a back end has needed that.
struct Card {
    adapter: Adapter,
    gpu: Mutex<Option<Arc<Gpu>>>,
}

impl WgpuPlatform {
    /// A platform that may also take an adapter that runs on the CPU. It looks for nothing yet.
    pub fn new(allows_software: bool) -> Self {
        Self { allows_software, found: OnceLock::new() }
    }

    fn found(&self) -> &(Survey, Vec<Card>) {
        self.found.get_or_init(|| {
            if let Some(absence) = instance::absence_of_hardware().filter(|_| !self.allows_software)
            {
                let trail = vec![format!("no driver is loaded, since {}", absence.reason)];
                return (Survey { trail, versions: Vec::new(), gpus: Err(absence) }, Vec::new());
            }
            let adapters = instance::adapters();
            let offer = |adapter: &Adapter| (adapter.get_info(), shortcoming(adapter));
            let rules = Rules {
                allows_software: self.allows_software,
                hides_nvidia: env::var("CUDA_VISIBLE_DEVICES")
                    .is_ok_and(|list| matches!(list.trim(), "" | "-1")),
            };
            let (survey, chosen) = rules.choose(&Vec::from_iter(adapters.iter().map(offer)));
            let card = |position: usize| Card {
                adapter: adapters[position].clone(),
                gpu: Mutex::default(),
            };
            (survey, chosen.into_iter().map(card).collect())
        })
    }
}

impl Platform for WgpuPlatform {
    fn name(&self) -> &'static str {
        "wgpu"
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
        let absent = || error!(FailedPrecondition, "wgpu has no adapter {position}");
        let Card { adapter, gpu } = self.found().1.get(position).ok_or_else(absent)?;
        let gpu = match &mut *lock(gpu) {
            Some(gpu) if gpu.check().is_ok() => gpu.clone(),
            unopened => unopened.insert(Arc::new(Gpu::open(adapter)?)).clone(),
        };
        Ok(Arc::new(WgpuBackend::new(gpu, device, options)))
    }
}

/// Which adapters are used.
struct Rules {
    allows_software: bool,
    /// Whoever hides all GPUs from CUDA does not want them used in another way.
    hides_nvidia: bool,
}

impl Rules {
    /// The survey of some adapters, each with what it lacks, and the positions of those chosen.
    fn choose(&self, offers: &[(AdapterInfo, Option<String>)]) -> (Survey, Vec<usize>) {
        let mut order = Vec::from_iter(0..offers.len());
        order.sort_by_key(|&position| preference(&offers[position].0));
        let (mut trail, mut chosen, mut refusal) = (Vec::new(), Vec::<usize>::new(), None);
        for position in order {
            let (info, lack) = &offers[position];
            let is_twin = |other: &AdapterInfo| {
                (other.vendor, other.device) == (info.vendor, info.device)
                    && other.backend != info.backend
            };
            let verdict = match self.obstacle(info, lack.as_deref()) {
                Some(obstacle) => refusal.insert(obstacle).reason.clone(),
                None if chosen.iter().any(|&other| is_twin(&offers[other].0)) => {
                    "listed already".into()
                }
                None => {
                    chosen.push(position);
                    "usable".into()
                }
            };
            trail.push(format!("{} ({:?}, {}): {verdict}", info.name, info.device_type, api(info)));
        }
        trail.push(format!("adapters that the drivers show: {}", offers.len()));

        let infos = || chosen.iter().map(|&position| &offers[position].0);
        let driver = |info: &AdapterInfo| (info.driver.clone(), info.driver_info.clone());
        let mut versions = Vec::from_iter(infos().map(driver).filter(|(name, _)| !name.is_empty()));
        versions.dedup();
        let none = || Unavailable {
            reason: "no Vulkan, Metal or DirectX 12 driver shows an adapter".into(),
            fix: "install the GPU's graphics driver, and on Linux the Vulkan loader, libvulkan1"
                .into(),
        };
        let gpus = match chosen.is_empty() {
            true => Err(refusal.unwrap_or_else(none)),
            false => Ok(infos().map(describe).collect()),
        };
        (Survey { trail, versions, gpus }, chosen)
    }

    fn obstacle(&self, info: &AdapterInfo, lack: Option<&str>) -> Option<Unavailable> {
        let (why, fix) = match lack {
            _ if info.device_type == DeviceType::Cpu && !self.allows_software => {
                ("runs in software", "install a GPU's driver, or set tenon.wgpu.allowSoftware=true")
            }
            _ if info.vendor == NVIDIA && self.hides_nvidia => {
                ("is hidden by CUDA_VISIBLE_DEVICES", "unset that variable")
            }
            Some(lack) => (lack, "update its driver"),
            None => return None,
        };
        Some(Unavailable { reason: format!("{} {why}", info.name), fix: fix.into() })
    }
}

/// Lower is better. Windows shows a card twice, and DirectX's own compiler lacks int64.
fn preference(info: &AdapterInfo) -> (u8, bool) {
    let kind = match info.device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    (kind, info.backend == wgpu::Backend::Dx12)
}

fn api(info: &AdapterInfo) -> &'static str {
    match info.backend {
        wgpu::Backend::Metal => "Metal",
        wgpu::Backend::Dx12 => "DirectX 12",
        _ => "Vulkan",
    }
}

fn describe(info: &AdapterInfo) -> GpuInfo {
    let advice = "the cuda back end is faster on this card; it needs cuBLAS and NVRTC \
        (pip install nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12), and first place in tenon.backends";
    let AdapterInfo { name, vendor, device, device_pci_bus_id: bus, driver, driver_info, .. } =
        info;
    GpuInfo {
        identity: format!(
            "{}, {name}, {vendor:x}:{device:x}, {bus}, {driver} {driver_info}",
            api(info)
        ),
        name: info.name.clone(),
        capability: api(info).into(),
        memory: 0,
        advice: (info.vendor == NVIDIA).then(|| advice.into()),
    }
}

#[cfg(test)]
mod tests {
    use wgpu::Backend::{Dx12, Vulkan};

    use super::*;

    const HARDWARE: Rules = Rules { allows_software: false, hides_nvidia: false };

    fn offer(
        vendor: u32,
        kind: DeviceType,
        backend: wgpu::Backend,
    ) -> (AdapterInfo, Option<String>) {
        (
            AdapterInfo {
                name: format!("card {vendor}"),
                vendor,
                ..AdapterInfo::new(kind, backend)
            },
            None,
        )
    }

    #[test]
    fn discrete_cards_come_first_and_each_once() {
        let offers = [
            offer(1, DeviceType::IntegratedGpu, Dx12),
            offer(2, DeviceType::Cpu, Vulkan),
            offer(NVIDIA, DeviceType::DiscreteGpu, Dx12),
            offer(NVIDIA, DeviceType::DiscreteGpu, Vulkan),
            offer(NVIDIA, DeviceType::DiscreteGpu, Vulkan),
        ];
        let (survey, chosen) = HARDWARE.choose(&offers);
        assert_eq!(chosen, [3, 4, 0]);
        let gpus = survey.gpus.unwrap();
        assert!(gpus[0].advice.as_ref().unwrap().contains("cuBLAS") && gpus[2].advice.is_none());
        assert_eq!(Rules { allows_software: true, hides_nvidia: true }.choose(&offers).1, [0, 1]);
    }

    #[test]
    fn a_refusal_says_what_to_do() {
        let why = |offers: &[_]| HARDWARE.choose(offers).0.gpus.unwrap_err();
        assert!(why(&[]).fix.contains("libvulkan1"));
        assert!(why(&[offer(2, DeviceType::Cpu, Vulkan)]).fix.contains("tenon.wgpu.allowSoftware"));
        let (old, _) = offer(1, DeviceType::IntegratedGpu, Vulkan);
        assert_eq!(why(&[(old, Some("is too old".into()))]).reason, "card 1 is too old");
    }
}
