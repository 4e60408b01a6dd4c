//! Runs several ops on large images a band of lines at a time, so that what passes between them
//! stays in the cache. A *line* is one row of an image's pixels.
//!
//! Each op is a [`Stage`]: an ordinary kernel, planned for the few shapes that its bands have. Each
//! stage but the last writes to a *line buffer*, which holds the lines that the next stage needs.
//! Lines that two bands share are kept there, and moved to the buffer's front.
//!
//! The output's lines are cut into *strips*, which threads compute on their own. Only the lines at
//! the borders between strips are computed twice. Where that would be too many, as with a small
//! image and many threads, each stage computes a whole image with all the threads.
//!
//! Planning takes two steps. [`Scheduler`] finds the order in which the stages compute their lines,
//! which tells how large the line buffers must be. [`Assembler`] then turns that into a
//! [`Program`].

use std::collections::HashMap;
use std::ops::Range;

use tenon_core::{Fact, Result};

use super::band_stage::Stage;
use super::epilogue::Target;
use super::program::{BufferLayout, Destination, Frame, Program, Slot};
use super::site::byte_count;
use super::{Kernels, Site, Tuned, Work, even_part};
use crate::fused::{Bands, link_facts};
use crate::scratch::Scratch;
use crate::simd::cache_bytes;

/// The part of the cache that all line buffers together should take, in percent.
const BUFFER_PERCENT_OF_CACHE: usize = 31;

/// A strip is cut in two if each half keeps this many lines, so that threads finish more evenly.
const MIN_STRIP_LINES: usize = 24;

/// Strips may add so many percent to the work, by computing lines twice or by leaving threads idle.
const MAX_WASTE_PERCENT: f64 = 20.0;

/// The kernel of each stage, or `None` if one has no tuned kernel.
pub(super) fn prepare(
    Bands(chain): &Bands,
    inputs: &[&Fact],
    kernels: &Kernels,
) -> Result<Option<Vec<Tuned>>> {
    let values = chain.values(inputs)?;
    link_facts(chain, inputs.len(), &values)
        .map(|stage| kernels.tuned(&stage.link.op, &stage.operands, stage.results))
        .collect()
}

pub(super) fn specialize(Bands(chain): &Bands, kernels: &[Tuned], site: Site) -> Option<Work> {
    let input_count = site.inputs.len();
    let values = chain.values(site.inputs).ok()?;
    let links = kernels.iter().zip(link_facts(chain, input_count, &values));
    let stages: Vec<_> =
        links.map(|(kernel, link)| Stage::new(kernel, link)).collect::<Option<_>>()?;
    let output_sizes = stages.last()?.output;
    // One image must not be broadcast to many on its way.
    if stages.iter().any(|stage| stage.output.batch != output_sizes.batch) {
        return None;
    }

    let band_lines = band_lines(&stages);
    let mut scheduler = Scheduler::new(&stages, input_count);
    let strips = strip_lines(stages.last()?, site.threads);
    let mut schedules: Vec<_> =
        strips.map(|lines| scheduler.schedule(lines, band_lines)).collect::<Option<_>>()?;

    let shares_stages = waste_percent(&stages, &schedules, site.threads) > MAX_WASTE_PERCENT;
    if shares_stages {
        scheduler = Scheduler::new(&stages, input_count);
        schedules = vec![scheduler.schedule(0..output_sizes.height, output_sizes.height)?];
    }
    let stage_threads = if shares_stages { site.threads } else { 1 };
    let mut assembler = Assembler::new(&stages, input_count, &scheduler.capacities, stage_threads);
    let strips = schedules.iter().map(|schedule| assembler.assemble(schedule));
    let strips: Vec<Strip> = strips.collect::<Option<_>>()?;
    let Assembler { works, buffer_len, .. } = assembler;

    site.work(move |machine, inputs, output| {
        let output = Target::at(output.as_mut_ptr().cast());
        let run_strip = |task: usize| {
            let image = task / strips.len();
            let strip = &strips[task % strips.len()];
            let start = image * output_sizes.image_len() + strip.bytes.start;
            // SAFETY: the image has the strip's lines, and no other task has this image and strip.
            let strip_output = unsafe { output.part(start, strip.bytes.len()) };

            let mut scratch = Scratch::new();
            let buffer = scratch.elements::<u8>(buffer_len);
            let frame = Frame::new(inputs, image);
            strip.program.run(frame, buffer, strip_output, |&work, operands, result| {
                operands.pass_to(&works[work], machine, result);
            });
        };
        let tasks = output_sizes.batch * strips.len();
        if shares_stages {
            (0..tasks).for_each(run_strip);
        } else {
            // The time estimate is `usize::MAX`, since images this large are always worth sharing.
            machine.threads.for_each(tasks, usize::MAX, run_strip);
        }
    })
}

/// How much longer these strips take than an even share of the work would.
fn waste_percent(stages: &[Stage], schedules: &[Schedule], threads: usize) -> f64 {
    let cost = |schedule: &Schedule| {
        schedule
            .bands
            .iter()
            .map(|band| band.lines.len() as f64 * stages[band.stage].line_flops)
            .sum()
    };
    let batch = stages[0].output.batch;
    let rounds = (batch * schedules.len()).div_ceil(threads);
    let longest = schedules.iter().map(cost).fold(0.0, f64::max);
    let image_flops: f64 =
        stages.iter().map(|stage| stage.output.height as f64 * stage.line_flops).sum();
    let even_share = batch as f64 * image_flops / threads as f64;
    100.0 * (rounds as f64 * longest / even_share - 1.0)
}

/// How many lines of the output a band has, for the line buffers to stay in the cache.
fn band_lines(stages: &[Stage]) -> usize {
    let (last, earlier) = stages.split_last().expect("a chain has links");
    let budget = cache_bytes() * BUFFER_PERCENT_OF_CACHE / 100;
    let intermediate_bytes: usize = earlier.iter().map(|stage| stage.output.image_len()).sum();
    let lines = budget * last.output.height / intermediate_bytes;
    (lines / last.line_alignment).max(1) * last.line_alignment
}

/// The lines of each strip of one image of the output.
fn strip_lines(last: &Stage, threads: usize) -> impl Iterator<Item = Range<usize>> {
    let height = last.output.height;
    let alignment = last.line_alignment;

    // The fewest strips that the threads can share evenly.
    let divides_evenly = |count: &usize| (last.output.batch * count).is_multiple_of(threads);
    let mut count = (1..threads).find(divides_evenly).unwrap_or(threads);
    if threads > 1 && height / count >= 2 * MIN_STRIP_LINES {
        count *= 2;
    }

    let groups = height.div_ceil(alignment);
    let count = count.min(groups);
    (0..count).map(move |index| {
        let own = even_part(groups, count, index);
        own.start * alignment..height.min(own.end * alignment)
    })
}

/// Some lines that one stage computes in one call of its kernel.
struct Band {
    stage: usize,
    lines: Range<usize>,
    /// The first line in the stage's line buffer from then on. Any before `lines` are kept ones.
    first_buffered: usize,
}

/// The bands of all stages that give some lines of the output, in the order in which they run.
struct Schedule {
    output_lines: Range<usize>,
    bands: Vec<Band>,
}

/// Orders the bands on demand: a stage computes lines only when the next one is about to read them.
struct Scheduler<'a> {
    stages: &'a [Stage<'a>],
    input_count: usize,
    /// For each stage, the line after the last one that it has computed in this strip.
    computed: Vec<usize>,
    /// For each stage, the most bytes that its line buffer has held in any strip.
    capacities: Vec<usize>,
}

impl<'a> Scheduler<'a> {
    fn new(stages: &'a [Stage<'a>], input_count: usize) -> Self {
        Self {
            stages,
            input_count,
            computed: vec![0; stages.len()],
            capacities: vec![0; stages.len()],
        }
    }

    /// The schedule of one strip, whose output is computed `band_lines` at a time.
    fn schedule(&mut self, output_lines: Range<usize>, band_lines: usize) -> Option<Schedule> {
        self.computed.fill(0);
        let mut bands = Vec::new();
        for start in output_lines.clone().step_by(band_lines) {
            let end = output_lines.end.min(start + band_lines);
            self.demand(self.stages.len() - 1, start..end, &mut bands)?;
        }
        Some(Schedule { output_lines, bands })
    }

    /// Adds the bands after which the stage at `index` has the `wanted` lines.
    fn demand(&mut self, index: usize, wanted: Range<usize>, bands: &mut Vec<Band>) -> Option<()> {
        let stage = &self.stages[index];
        let computed = self.computed[index];
        // No kernel takes an empty input, which a band that lies wholly in the padding would have.
        if wanted.is_empty() {
            return None;
        }
        if wanted.end <= computed {
            return Some(());
        }

        // The buffer keeps the wanted lines that it has. If it has none, it starts afresh.
        let alignment = stage.line_alignment;
        let first_buffered = if wanted.start < computed {
            wanted.start
        } else {
            wanted.start / alignment * alignment
        };
        let end = wanted.end.next_multiple_of(alignment).min(stage.output.height);
        let lines = first_buffered.max(computed)..end;

        if index > 0 {
            // The chain numbers its inputs first, and then the result of each stage.
            let previous_result = self.input_count + index - 1;
            let operand = stage.operands.iter().position(|&value| value == previous_result)?;
            self.demand(index - 1, stage.source_lines(operand, &lines).lines, bands)?;
        }

        let held_bytes = (end - first_buffered) * stage.output.line_len();
        self.capacities[index] = self.capacities[index].max(held_bytes);
        self.computed[index] = end;
        bands.push(Band { stage: index, lines, first_buffered });
        Some(())
    }
}

/// What one thread computes of one image.
struct Strip {
    /// Its part of the output's image.
    bytes: Range<usize>,
    /// The kernel calls that compute it, run once for each image with the image's index as the
    /// run's number. Each call names its kernel by a position in `Assembler::works`.
    program: Program<usize>,
}

/// Bands that agree in all this can share a planned kernel.
#[derive(PartialEq, Eq, Hash)]
struct BandShape {
    stage: usize,
    lines: usize,
    padding: [usize; 2],
}

/// Turns schedules into programs, and plans a kernel for each shape of band.
struct Assembler<'a> {
    stages: &'a [Stage<'a>],
    input_count: usize,
    /// Where the line buffer of each stage but the last starts.
    buffer_starts: Vec<usize>,
    buffer_len: usize,
    /// The threads that each call of a kernel may use.
    threads: usize,
    works: Vec<Work>,
    works_by_shape: HashMap<BandShape, usize>,
}

impl<'a> Assembler<'a> {
    fn new(
        stages: &'a [Stage<'a>],
        input_count: usize,
        capacities: &[usize],
        threads: usize,
    ) -> Self {
        let mut layout = BufferLayout::default();
        let buffered = &capacities[..stages.len() - 1];
        let buffer_starts =
            buffered.iter().map(|&bytes| layout.reserve::<u8>(bytes).start).collect();
        Self {
            stages,
            input_count,
            buffer_starts,
            buffer_len: layout.len,
            threads,
            works: Vec::new(),
            works_by_shape: HashMap::new(),
        }
    }

    fn assemble(&mut self, schedule: &Schedule) -> Option<Strip> {
        let last = self.stages.len() - 1;
        let mut program = Program::new();
        // For each stage, the line at the front of its line buffer.
        let mut first_lines = vec![0; self.stages.len()];
        for band in &schedule.bands {
            let stage = &self.stages[band.stage];
            let work = self.work_for(band)?;
            let operands = 0..stage.operands.len();
            let operands =
                operands.map(|operand| self.operand(band, operand, &first_lines)).collect();

            let destination = if band.stage == last {
                Destination::Output(stage.output.bytes_of(&band.lines, schedule.output_lines.start))
            } else {
                // Lines that are still needed move to the front of the line buffer.
                let kept = band.first_buffered..band.lines.start;
                let kept = self.buffered(band.stage, &kept, first_lines[band.stage]);
                program.move_within(kept, self.buffer_starts[band.stage]);
                first_lines[band.stage] = band.first_buffered;
                Destination::Buffer(self.buffered(band.stage, &band.lines, band.first_buffered))
            };
            program.compute(work, operands, destination);
        }

        let bytes = self.stages[last].output.bytes_of(&schedule.output_lines, 0);
        Some(Strip { bytes, program })
    }

    /// The position in `works` of a band's kernel, which is planned if it is the first of its
    /// shape.
    fn work_for(&mut self, band: &Band) -> Option<usize> {
        let stage = &self.stages[band.stage];
        let source = stage.source_lines(0, &band.lines);
        if source.lines.is_empty() {
            return None;
        }

        let shape =
            BandShape { stage: band.stage, lines: band.lines.len(), padding: source.padding };
        let position = *self.works_by_shape.entry(shape).or_insert(self.works.len());
        if position == self.works.len() {
            self.works.push(stage.plan(&band.lines, self.threads)?);
        }
        Some(position)
    }

    /// Where a band finds one of its operands, given the first line in each line buffer.
    fn operand(&self, band: &Band, operand: usize, first_lines: &[usize]) -> Slot {
        let stage = &self.stages[band.stage];
        let value = stage.operands[operand];
        let Some(sizes) = stage.image_operand(operand) else {
            return Slot::input(value, 0..byte_count(stage.operand_facts[operand]));
        };

        let lines = stage.source_lines(operand, &band.lines).lines;
        if value < self.input_count {
            // An input of one image is broadcast to all.
            let stride = if sizes.batch > 1 { sizes.image_len() } else { 0 };
            return Slot::input(value, sizes.bytes_of(&lines, 0)).advancing(stride);
        }
        let previous = band.stage - 1;
        Slot::buffer(self.buffered(previous, &lines, first_lines[previous]))
    }

    /// Where some lines of a stage are in the whole buffer, while its line buffer starts with
    /// `first`.
    fn buffered(&self, stage: usize, lines: &Range<usize>, first: usize) -> Range<usize> {
        let bytes = self.stages[stage].output.bytes_of(lines, first);
        let start = self.buffer_starts[stage];
        start + bytes.start..start + bytes.end
    }
}
