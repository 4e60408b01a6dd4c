//! The commands of one submission, and the bounds on their number, memory and time.

use tenon_core::{Result, lock};

use crate::gpu::Gpu;
use crate::memory::Memory;

/// The most time that a submission should take. Windows resets a GPU after about 2 s, and Linux and
/// macOS have watchdogs too, so an estimate may be 40 times too low.
pub(crate) const MOST_SECONDS: f64 = 0.05;

/// With this bound a long loop needs no more memory than a short one.
const MOST_COMMANDS: usize = 8192;

/// On Metal wgpu takes two command buffers for a run of dispatches and one for a run of copies, and
/// it loses the device at 4,096 that are not submitted.
const MOST_SEGMENTS: usize = 512;

/// The most bytes that wait in host memory for one submission, in each direction.
pub(super) const MOST_STAGED: usize = 64 << 20;

pub(crate) enum Command {
    Dispatch { pipeline: wgpu::ComputePipeline, bind_group: wgpu::BindGroup, grid: [u32; 2] },
    Copy { from: (wgpu::Buffer, usize), to: (wgpu::Buffer, usize), bytes: usize },
    Clear(wgpu::Buffer),
}

impl Command {
    pub(super) fn is_dispatch(&self) -> bool {
        matches!(self, Self::Dispatch { .. })
    }

    /// Whether both are in one *segment*: a run of dispatches, which is a compute pass, or a run of
    /// copies between two passes.
    pub(super) fn shares_segment(&self, next: &Self) -> bool {
        self.is_dispatch() == next.is_dispatch()
    }
}

/// Commands that are not submitted yet.
#[derive(Default)]
pub(super) struct List {
    pub commands: Vec<Command>,
    /// What they use, which must not go back to the pool before they have run.
    pub held: Vec<Memory>,
    pub staged_bytes: usize,
    seconds: f64,
    segments: usize,
}

impl List {
    /// Whether a command that should take so long may join them.
    pub fn has_room_for(&self, seconds: f64) -> bool {
        self.seconds + seconds <= MOST_SECONDS
            && self.commands.len() < MOST_COMMANDS
            && self.segments < MOST_SEGMENTS
            && self.staged_bytes < MOST_STAGED
    }

    pub fn push(&mut self, command: Command, seconds: f64) {
        let goes_on = self.commands.last().is_some_and(|last| last.shares_segment(&command));
        self.segments += usize::from(!goes_on);
        self.seconds += seconds;
        self.commands.push(command);
    }
}

/// Starts the commands on the GPU.
pub(super) fn submit(gpu: &Gpu, commands: &[Command]) -> Result<()> {
    // Metal's bound on command buffers is for all threads together.
    let mut submissions = lock(&gpu.submissions);
    *submissions += 1;
    gpu.checked(|device| _ = gpu.queue.submit([encode(device, commands)]))
}

fn encode(device: &wgpu::Device, commands: &[Command]) -> wgpu::CommandBuffer {
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = None;
    for command in commands {
        if !command.is_dispatch() {
            pass = None;
        }
        match command {
            Command::Dispatch { pipeline, bind_group, grid } => {
                let pass = pass.get_or_insert_with(|| {
                    encoder.begin_compute_pass(&Default::default()).forget_lifetime()
                });
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bind_group, &[]);
                pass.dispatch_workgroups(grid[0], grid[1], 1);
            }
            Command::Copy { from, to, bytes } => {
                encoder.copy_buffer_to_buffer(
                    &from.0,
                    from.1 as u64,
                    &to.0,
                    to.1 as u64,
                    *bytes as u64,
                );
            }
            Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
        }
    }
    drop(pass);
    encoder.finish()
}
