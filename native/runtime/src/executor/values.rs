//! The values of a run. Each lies where its step left it, and is copied to another device when a
//! step there first reads it.
//!
//! Each output of a step has a numbered *slot*. A value is *dead* once its last reader has run, and
//! each step lists in `releases` the slots that die with it.

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_core::{DType, Device, Result, Tensor};

use super::Run;
use crate::bound_op::{Inputs, Layout, Outputs};
use crate::devices::{Lifetime, Streams, is_unshared};
use crate::plan::{Plan, Source, Step};

/// A dead value of up to so many bytes may stay in its slot, for its step to overwrite next time.
const MOST_REUSED_BYTES: usize = 4096;

/// The contents of a plan's slots, for one caller.
pub(super) struct Values {
    slots: Vec<Slot>,
    /// The copies on other devices of each slot, and then of each feed.
    copies: Vec<Vec<Tensor>>,
    /// Whether the present run has made any copy. A run on the CPU never looks at them.
    has_copies: bool,
}

struct Slot {
    value: Option<Tensor>,
    /// Whether a small value stays after its death.
    is_reusable: bool,
}

impl Values {
    pub fn new(plan: &Plan) -> Self {
        let empty = |_| Slot { value: None, is_reusable: false };
        let mut slots = Vec::from_iter((0..plan.slot_count).map(empty));
        for slot in plan.reusable_slots() {
            slots[slot].is_reusable = true;
        }
        let copies = vec![Vec::new(); plan.slot_count + plan.feed_nodes.len()];
        Self { slots, copies, has_copies: false }
    }

    /// A live value, wherever it lies.
    #[inline]
    pub fn get<'a>(&'a self, source: &'a Source, feeds: &'a [Tensor]) -> &'a Tensor {
        look_up(&self.slots, source, feeds)
    }

    /// A step's inputs, wherever they lie.
    #[inline]
    pub fn inputs<'a>(&'a self, step: &'a Step, feeds: &'a [Tensor]) -> Inputs<'a> {
        step.inputs.iter().map(|source| self.get(source, feeds)).collect()
    }

    /// The outputs of a step that has just run.
    pub fn outputs(&self, step: &Step) -> impl Iterator<Item = &Tensor> {
        self.slots[step.outputs.clone()].iter().filter_map(|slot| slot.value.as_ref())
    }

    /// The types and shapes of those of a step's inputs that are still there, for an error.
    pub fn describe_inputs(&self, step: &Step, feeds: &[Tensor]) -> Vec<String> {
        let is_there =
            |source: &&Source| source.slot().is_none_or(|slot| self.slots[slot].value.is_some());
        let inputs = step.inputs.iter().filter(is_there);
        inputs.map(|source| self.get(source, feeds).to_string()).collect()
    }

    /// Offers `work` a step's inputs and its outputs of the last time, if those are still there,
    /// have these layouts and have no other owner. Returns whether `work` has overwritten them.
    #[inline]
    pub fn overwrite_outputs(
        &mut self,
        step: &Step,
        feeds: &[Tensor],
        layouts: &[Layout],
        work: impl FnOnce(&[&Tensor], &mut [Tensor]) -> Result<bool>,
    ) -> Result<bool> {
        // Slots are numbered in the order of the steps, so all inputs lie before the outputs.
        let (earlier, own) = self.slots[..step.outputs.end].split_at_mut(step.outputs.start);
        let can_overwrite =
            own.iter().zip(layouts).all(|(slot, layout)| slot.can_overwrite(layout));
        if self.has_copies || !can_overwrite {
            return Ok(false);
        }

        let mut inputs = Inputs::new();
        for source in &step.inputs {
            inputs.push(look_up(earlier, source, feeds));
        }
        if let [only] = own {
            return work(&inputs, only.value.as_mut_slice());
        }

        // A kernel takes its outputs as one slice, so several are moved out and back.
        let mut outputs: SmallVec<[Tensor; 4]> =
            own.iter_mut().filter_map(|slot| slot.value.take()).collect();
        let outcome = work(&inputs, &mut outputs);
        for (slot, output) in own.iter_mut().zip(outputs) {
            slot.value = Some(output);
        }
        outcome
    }

    /// Replaces the chosen ones of a step's inputs by their copies on a device.
    pub fn move_inputs(
        &mut self,
        step: &Step,
        inputs: &mut [Tensor],
        is_chosen: impl Fn(usize) -> bool,
        device: Device,
        run: &mut Run,
    ) -> Result<()> {
        let must_move = |&input: &usize| is_chosen(input) && inputs[input].device() != device;
        let moved: SmallVec<[usize; 4]> = (0..inputs.len()).filter(must_move).collect();
        if moved.is_empty() {
            return Ok(());
        }

        // Each value is copied once, and those from one GPU together, so that it is waited for once.
        let copies_index = |input: usize| self.copies_index(&step.inputs[input]);
        let mut uncopied = moved.clone();
        uncopied.retain(|input| self.copy_on(&step.inputs[*input], device).is_none());
        uncopied.sort_by_key(|&input| (inputs[input].device(), copies_index(input)));
        uncopied.dedup_by_key(|input| copies_index(*input));

        let originals = Vec::from_iter(uncopied.iter().map(|&input| &inputs[input]));
        let copies = run.streams.transfer(run.devices, &originals, device, Lifetime::Run)?;
        for (input, copy) in uncopied.into_iter().zip(copies) {
            let index = self.copies_index(&step.inputs[input]).expect("constants were uploaded");
            self.copies[index].push(copy);
            self.has_copies = true;
        }
        for input in moved {
            inputs[input] =
                self.copy_on(&step.inputs[input], device).expect("it was copied").clone();
        }
        Ok(())
    }

    /// Where in `copies` those of a value are. A constant's copy is in the plan instead.
    fn copies_index(&self, source: &Source) -> Option<usize> {
        match *source {
            Source::Slot(slot) => Some(slot),
            Source::Feed(position) => Some(self.slots.len() + position),
            Source::Constant { .. } => None,
        }
    }

    /// A copy of the value that is on this device already.
    fn copy_on<'a>(&'a self, source: &'a Source, device: Device) -> Option<&'a Tensor> {
        let copies = match source {
            Source::Constant { on_gpu, .. } => on_gpu.as_slice(),
            _ => &self.copies[self.copies_index(source)?],
        };
        copies.iter().find(|copy| copy.device() == device)
    }

    #[inline]
    pub fn store_outputs(&mut self, step: &Step, outputs: Outputs, streams: &mut Streams) {
        for (slot, output) in step.outputs.clone().zip(outputs) {
            self.store(slot, output, streams);
        }
    }

    /// Puts a value in a slot, and frees any earlier one.
    #[inline]
    pub fn store(&mut self, slot: usize, value: Tensor, streams: &mut Streams) {
        self.drop_copies(slot, streams);
        if let Some(earlier) = self.slots[slot].value.replace(value) {
            streams.reclaim(earlier);
        }
    }

    /// Runs a `Repeat`, the step that ends an iteration: gives all of a loop's variables their next
    /// values at once. Those follow the loop's token among the step's inputs, and `carries` are the
    /// variables' slots.
    pub fn update_loop_variables(&mut self, repeat: &Step, carries: &[usize], run: &mut Run) {
        let sources = &repeat.inputs[1..];
        let next_values: SmallVec<[Tensor; 8]> =
            sources.iter().map(|source| self.get(source, run.feeds).clone()).collect();
        self.release_dead(repeat, run.streams);

        // The slot that computed a next value now shares it with the variable, and could not be
        // overwritten. It gets the variable's old value instead, so that two buffers alternate.
        for (source, &carry) in sources.iter().zip(carries) {
            if let Some(slot) = source.slot()
                && self.slots[slot].is_reusable
                && repeat.releases.contains(&slot)
            {
                self.slots[slot].value =
                    self.slots[carry].value.take_if(|old| is_small_on_host(old));
            }
        }
        for (next, &carry) in next_values.into_iter().zip(carries) {
            self.store(carry, next, run.streams);
        }
    }

    /// Forgets the variants, such as lists of tensors, that die at a step. Its host op is then
    /// their only owner, and can change them in place.
    pub fn forget_dying_variants(&mut self, step: &Step) {
        for &slot in &step.releases {
            self.slots[slot].value.take_if(|value| value.dtype() == DType::Variant);
        }
    }

    /// Frees what no step after this one reads.
    #[inline]
    pub fn release_dead(&mut self, step: &Step, streams: &mut Streams) {
        for &slot in &step.releases {
            self.release(slot, streams);
        }
    }

    /// Frees a slot's value and its copies, unless the value is kept to be overwritten.
    #[inline]
    pub fn release(&mut self, slot: usize, streams: &mut Streams) {
        let Slot { value, is_reusable } = &mut self.slots[slot];
        if let Some(dead) = value.take_if(|value| !(*is_reusable && is_small_on_host(value))) {
            streams.reclaim(dead);
        }
        self.drop_copies(slot, streams);
    }

    #[inline]
    fn drop_copies(&mut self, index: usize, streams: &mut Streams) {
        if self.has_copies {
            self.copies[index].drain(..).rev().for_each(|copy| streams.reclaim(copy));
        }
    }

    /// The results on the devices that they are wanted on, or else on the host.
    #[inline]
    pub fn results(
        &self,
        sources: &[Source],
        fetch_devices: &[Device],
        run: &mut Run,
    ) -> Result<Vec<Tensor>> {
        let feeds = run.feeds;
        let mut results = Vec::with_capacity(sources.len());
        let mut to_download = Vec::new();
        for (position, source) in sources.iter().enumerate() {
            let value = self.get(source, feeds);
            let wanted = fetch_devices.get(position).copied().unwrap_or(Device::Cpu);
            if wanted == Device::Cpu {
                if value.device() != Device::Cpu {
                    to_download.push(position);
                }
                results.push(value.snapshot()?);
                continue;
            }

            // The caller can write to a result on a GPU through its address. So one that is also a
            // feed, a constant, a variable or another result has to be copied.
            let is_fresh =
                matches!(source, Source::Slot(_)) && Arc::strong_count(value.storage()) == 1;
            let needs_copy = value.device() != wanted || !is_fresh;
            results.push(if needs_copy { run.copy_to(value, wanted)? } else { value.clone() });
        }
        if !to_download.is_empty() {
            download(&mut results, to_download, run)?;
        }
        Ok(results)
    }

    /// Forgets the values that are left when a run ends.
    #[inline]
    pub fn end_run(&mut self, plan: &Plan, streams: &mut Streams, succeeded: bool) {
        // A result's memory belongs to the caller, and is not one of the pool's buffers.
        for slot in plan.results.iter().filter_map(Source::slot) {
            self.slots[slot].value = None;
        }
        // A step that did not run has not released its inputs.
        if !succeeded || plan.has_branches {
            (0..self.slots.len()).for_each(|slot| self.release(slot, streams));
        }
        if self.has_copies {
            (0..self.copies.len()).for_each(|index| self.drop_copies(index, streams));
            self.has_copies = false;
        }
    }
}

impl Slot {
    #[inline]
    fn can_overwrite(&self, layout: &Layout) -> bool {
        self.value.as_ref().is_some_and(|kept| {
            kept.dtype() == layout.dtype
                && kept.device() == Device::Cpu
                && kept.shape().iter().eq(&layout.sizes)
                && is_unshared(kept.storage())
        })
    }
}

#[inline]
fn look_up<'a>(slots: &'a [Slot], source: &'a Source, feeds: &'a [Tensor]) -> &'a Tensor {
    match source {
        Source::Feed(position) => &feeds[*position],
        Source::Constant { on_host, .. } => on_host,
        Source::Slot(slot) => {
            slots[*slot].value.as_ref().expect("a value lives until its last reader")
        }
    }
}

#[inline]
fn is_small_on_host(value: &Tensor) -> bool {
    value.device() == Device::Cpu && (1..=MOST_REUSED_BYTES).contains(&value.storage().capacity())
}

/// Replaces the results at some positions by copies on the host, and waits once for each GPU.
fn download(results: &mut [Tensor], mut positions: Vec<usize>, run: &mut Run) -> Result<()> {
    positions.sort_by_key(|&position| results[position].device());
    let on_gpus = Vec::from_iter(positions.iter().map(|&position| &results[position]));
    let copies = run.streams.transfer(run.devices, &on_gpus, Device::Cpu, Lifetime::Unbounded)?;
    for (position, copy) in positions.into_iter().zip(copies) {
        results[position] = copy;
    }
    Ok(())
}
