//! An opened adapter: its device, its limits and its compiled pipelines. One serves the process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_core::{Error, ErrorKind, Result, error, lock};
use wgpu::{Adapter, DeviceType, ErrorFilter, Features};

use crate::shader::{Source, THREADS, wgsl};

/// The bytes of a group's memory that the largest tile takes.
const GROUP_BYTES: u32 = 24 << 10;

/// What a convolution with a whole epilogue binds.
const LEAST_BINDINGS: u32 = 6;

pub(crate) struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    pub has_int64: bool,
    /// About how many groups it runs side by side, which no driver tells.
    pub multiprocessors: usize,
    /// Adds one to the count of a receipt.
    pub counter: wgpu::ComputePipeline,
    /// How many there have been. It is locked during each.
    pub submissions: Mutex<u64>,
    /// What a test does to each shader's text, in the place of a faulty compiler.
    #[cfg(test)]
    pub miscompile: fn(String) -> String,
    loss: Arc<OnceLock<String>>,
    pipelines: Mutex<HashMap<Source, Pipeline>>,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// Why the kernels cannot run on an adapter, if they cannot.
pub(crate) fn shortcoming(adapter: &Adapter) -> Option<String> {
    let limits = adapter.limits();
    let threads =
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    let needs = [
        ("threads in a group", threads, THREADS as u32),
        ("bytes of memory for a group", limits.max_compute_workgroup_storage_size, GROUP_BYTES),
        ("buffers for a kernel", limits.max_storage_buffers_per_shader_stage, LEAST_BINDINGS),
    ];
    let (what, has, needed) = needs.into_iter().find(|(_, has, needed)| has < needed)?;
    Some(format!("has {has} {what}, not {needed}"))
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        Self::open_within(adapter, adapter.limits(), adapter.features())
    }

    /// Uses no more of the adapter than this.
    pub fn open_within(
        adapter: &Adapter,
        limits: wgpu::Limits,
        features: Features,
    ) -> Result<Self> {
        let required_features = features & Features::SHADER_INT64;
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features,
            required_limits: limits.clone(),
            // The pools keep memory for reuse themselves.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request)
            .map_err(|why| error!(Internal, "the driver gives no device: {why}"))?;
        let loss = Arc::new(OnceLock::new());
        let record = loss.clone();
        device.set_device_lost_callback(move |_, why| _ = record.set(why));
        // By default wgpu would panic.
        device.on_uncaptured_error(Arc::new(|error| log::error!("wgpu: {error}")));
        let multiprocessors = match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 64,
            DeviceType::Cpu => 2,
            _ => 16,
        };
        Ok(Self {
            counter: compile_counter(&device),
            device,
            queue,
            limits,
            has_int64: !required_features.is_empty(),
            multiprocessors,
            submissions: Mutex::default(),
            #[cfg(test)]
            miscompile: |text| text,
            loss,
            pipelines: Mutex::default(),
        })
    }

    /// Fails once the device is lost.
    pub fn check(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |why| Err(lost(why)))
    }

    /// Makes calls of wgpu, whose errors it reports on the side, and returns the first of those.
    pub fn checked<R>(&self, calls: impl FnOnce(&wgpu::Device) -> R) -> Result<R> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = calls(&self.device);
        let errors = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop()));
        let first = errors.reduce(|first, _| first);
        self.check()?;
        match first {
            None => Ok(result),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(error!(ResourceExhausted, "the GPU is out of memory"))
            }
            Some(other) => Err(error!(Internal, "wgpu refuses the work: {other}")),
        }
    }

    /// A buffer that starts with these bytes.
    pub fn filled(&self, bytes: &[u8], usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let size = bytes.len().next_multiple_of(4) as u64;
        let wanted = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: true };
        let buffer = self.checked(|device| device.create_buffer(&wanted))?;
        buffer.get_mapped_range_mut(..).map_err(lost)?.slice(..bytes.len()).copy_from_slice(bytes);
        self.checked(|_| buffer.unmap()).map(|()| buffer)
    }

    /// Waits for all that was submitted up to now.
    pub fn wait(&self) -> Result<()> {
        // wgpu's own `poll` panics if the device is lost.
        let device = self.device.as_core().expect("the device is a native one");
        device.poll(wgpu::wgt::PollType::wait_indefinitely()).map_err(lost)?;
        self.check()
    }

    /// The most bytes of a tensor that a kernel can reach. Its indices have 31 bits.
    pub fn largest_binding(&self) -> usize {
        let most = self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size);
        most.min(1 << 31) as usize / 16 * 16
    }

    /// Compiles a shader, unless that was done before.
    pub fn pipeline(&self, source: Source) -> Result<Pipeline> {
        if let Some(pipeline) = lock(&self.pipelines).get(&source) {
            return Ok(pipeline.clone());
        }
        let text = source.text();
        #[cfg(test)]
        let text = (self.miscompile)(crate::tests::portability::checked(text));
        // Shader compilers recurse deeply.
        let pipeline =
            tenon_core::stack::deep(|| self.checked(|device| compile(device, &source, text)))?;
        lock(&self.pipelines).insert(source, pipeline.clone());
        Ok(pipeline)
    }
}

pub(crate) fn lost(why: impl std::fmt::Display) -> Error {
    let message = format!("the GPU's device is lost ({why}); a new session opens it again");
    Error::from_driver(ErrorKind::Internal, message)
}

fn compile_counter(device: &wgpu::Device) -> wgpu::ComputePipeline {
    let source = wgpu::ShaderSource::Wgsl(wgsl!("receipt").text.into());
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some("main"),
        compilation_options: Default::default(),
        cache: None,
    })
}

fn compile(device: &wgpu::Device, source: &Source, text: String) -> Pipeline {
    use wgpu::BufferBindingType::{Storage, Uniform};
    let entry = |(ty, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let buffers = source.writes.iter().map(|&writes| Storage { read_only: !writes });
    let entries = &Vec::from_iter([Uniform].into_iter().chain(buffers).zip(0..).map(entry));
    let layout =
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });

    let label = source.name();
    let module =
        wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(text.into()) };
    let checks = wgpu::ShaderRuntimeChecks {
        int_div_checks: true,
        ..wgpu::ShaderRuntimeChecks::unchecked()
    };
    // SAFETY: the shaders are ours. Their loops end, they index by shapes that the ops' rules have
    // accepted, and they check each index that is data. Checks would keep loops from being unrolled.
    let module = unsafe { device.create_shader_module_trusted(module, checks) };
    let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        })),
        module: &module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Pipeline { compute, layout }
}
