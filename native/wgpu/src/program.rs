//! The dispatches of one op on certain shapes, compiled.

use std::any::Any;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use smallvec::SmallVec;
use tenon_core::{Launch, Result, Speed, Tensor, error, launch};
use tenon_gpu::Describe;

use crate::gpu::{Gpu, Pipeline};
use crate::memory::Memory;
use crate::shader::{Place, Shader};
use crate::stream::{Command, MOST_SECONDS, WgpuStream};

/// How many bind groups a dispatch remembers: in a loop, buffers take turns.
const MOST_BIND_GROUPS: usize = 4;

pub(crate) struct Program(Vec<Dispatch>);

struct Dispatch {
    pipeline: Pipeline,
    numbers: wgpu::Buffer,
    places: Vec<Place>,
    grid: [u32; 2],
    /// How long it should take.
    seconds: f64,
    /// The number that its reports carry, and words for them.
    fault: Option<(u32, Describe)>,
    /// With the ids of their buffers, the latest last.
    bind_groups: Vec<(SmallVec<[u64; 8]>, wgpu::BindGroup)>,
}

impl Program {
    /// Declines shaders that are beyond the adapter's limits. One that has too many groups for a
    /// dispatch, or would take too long at this speed, becomes several dispatches.
    pub fn new(gpu: &Gpu, shaders: Vec<Shader>, speed: Option<Speed>) -> Result<Self> {
        let mut dispatches = Vec::new();
        for shader in shaders.into_iter().filter(|shader| shader.groups > 0) {
            check_bindings(gpu, &shader)?;
            let group_seconds = speed.map_or(0.0, |speed| {
                Speed { launch_seconds: 0.0, ..speed }.kernel_seconds(shader.cost_of_group())
            });
            let fitting = (MOST_SECONDS / group_seconds) as usize;
            let step = fitting.clamp(1, longest_axis(gpu).pow(2));
            for first in (0..shader.groups).step_by(step) {
                let groups = first..shader.groups.min(first + step);
                let seconds = group_seconds * groups.len() as f64;
                dispatches.push(Dispatch::new(gpu, shader.clone(), groups, seconds)?);
            }
        }
        Ok(Self(dispatches))
    }

    pub fn into_launch(mut self) -> Result<Launch> {
        launch(move |stream, inputs, outputs| {
            let stream = (stream as &mut dyn Any).downcast_mut();
            let stream = stream.expect("a kernel runs on its own back end's stream");
            self.0.iter_mut().try_for_each(|dispatch| dispatch.enqueue(stream, inputs, outputs))
        })
    }
}

fn check_bindings(gpu: &Gpu, shader: &Shader) -> Result<()> {
    let buffers = shader.places.len();
    let most = gpu.limits.max_storage_buffers_per_shader_stage;
    if buffers > most as usize {
        return Err(error!(
            Unimplemented,
            "it binds {buffers} buffers, and the adapter allows {most}"
        ));
    }
    let is_too_large =
        |place: &Place| matches!(*place, Place::Scratch(_, bytes) if bytes > gpu.largest_binding());
    if shader.places.iter().any(is_too_large) {
        return Err(error!(
            Unimplemented,
            "its partial results are larger than the adapter can bind"
        ));
    }
    Ok(())
}

/// The most groups along one axis of a dispatch.
fn longest_axis(gpu: &Gpu) -> usize {
    gpu.limits.max_compute_workgroups_per_dimension.min(u16::MAX.into()) as usize
}

impl Dispatch {
    /// The dispatch of some of a shader's groups.
    fn new(gpu: &Gpu, mut shader: Shader, groups: Range<usize>, seconds: f64) -> Result<Self> {
        static NEXT_SITE: AtomicU32 = AtomicU32::new(0);
        let down = groups.len().div_ceil(longest_axis(gpu));
        let across = groups.len().div_ceil(down);
        let site = NEXT_SITE.fetch_add(1, Ordering::Relaxed);
        shader.numbers([
            ("first_group", groups.start),
            ("end_group", groups.end),
            ("groups_across", across),
            ("site", site as usize),
            ("zero", 0),
        ]);

        let Shader { source, mut numbers, places, fault, .. } = shader;
        numbers.resize(numbers.len().next_multiple_of(4), 0);
        Ok(Self {
            pipeline: gpu.pipeline(source)?,
            numbers: gpu.filled(bytemuck::cast_slice(&numbers), wgpu::BufferUsages::UNIFORM)?,
            places,
            grid: [across as u32, down as u32],
            seconds,
            fault: fault.map(|describe| (site, describe)),
            bind_groups: Vec::new(),
        })
    }

    fn enqueue(
        &mut self,
        stream: &mut WgpuStream,
        inputs: &[&Tensor],
        outputs: &[Tensor],
    ) -> Result<()> {
        let find = |place: &Place| match *place {
            Place::Input(position) => stream.memory_of(inputs[position]),
            Place::Output(position) => stream.memory_of(&outputs[position]),
            Place::Scratch(position, bytes) => stream.scratch(position, bytes),
            Place::Fault => stream.fault_record(self.fault.as_ref().expect("it reports")),
        };
        let buffers = self.places.iter().map(find).collect::<Result<SmallVec<[_; 8]>>>()?;
        let bind_group = self.bind_group(stream.gpu(), &buffers)?;
        let pipeline = self.pipeline.compute.clone();
        stream.push(
            Command::Dispatch { pipeline, bind_group, grid: self.grid },
            self.seconds,
            buffers,
        )
    }

    fn bind_group(&mut self, gpu: &Gpu, buffers: &[Memory]) -> Result<wgpu::BindGroup> {
        let ids = SmallVec::from_iter(buffers.iter().map(|buffer| buffer.id));
        if let Some((_, known)) = self.bind_groups.iter().find(|(own, _)| *own == ids) {
            return Ok(known.clone());
        }
        // A buffer may be larger than its tensor, and than a binding.
        let resources = buffers.iter().map(|memory| {
            let size = NonZeroU64::new(memory.bytes().min(gpu.largest_binding()) as u64);
            wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: &memory.raw,
                offset: 0,
                size,
            })
        });
        let resources = [self.numbers.as_entire_binding()].into_iter().chain(resources);
        let entry = |(resource, binding)| wgpu::BindGroupEntry { binding, resource };
        let (layout, entries) =
            (&self.pipeline.layout, &Vec::from_iter(resources.zip(0..).map(entry)));
        let wanted = wgpu::BindGroupDescriptor { label: None, layout, entries };
        let bind_group = gpu.checked(|device| device.create_bind_group(&wanted))?;
        self.bind_groups.drain(..(self.bind_groups.len() + 1).saturating_sub(MOST_BIND_GROUPS));
        self.bind_groups.push((ids, bind_group.clone()));
        Ok(bind_group)
    }
}
