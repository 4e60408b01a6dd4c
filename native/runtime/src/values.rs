//! The values of a run: each where its step left it, and copied on demand to where it is read.

use std::sync::Arc;

use smallvec::SmallVec;
use tenon_core::{DType, Device, Result, Tensor};

use crate::executor::Run;
use crate::lane::{Lane, Lifetime};
use crate::plan::{Plan, Source, Step};
use crate::task::Outputs;

pub(crate) struct Values {
    slots: Vec<Option<Tensor>>,
    /// The copies on other devices of each slot, and then of each feed.
    copies: Vec<Vec<Tensor>>,
}

impl Values {
    pub fn new(plan: &Plan) -> Self {
        Self {
            slots: vec![None; plan.slots],
            copies: vec![Vec::new(); plan.slots + plan.feeds.len()],
        }
    }

    /// A step's inputs, wherever they lie.
    #[inline]
    pub fn inputs<'a>(&'a self, step: &'a Step, feeds: &'a [Tensor]) -> SmallVec<[&'a Tensor; 8]> {
        step.inputs.iter().map(|source| self.find(source, feeds)).collect()
    }

    #[inline]
    pub fn find<'a>(&'a self, source: &'a Source, feeds: &'a [Tensor]) -> &'a Tensor {
        match source {
            Source::Feed(position) => &feeds[*position],
            Source::Constant { host, .. } => host,
            Source::Slot(slot) => {
                self.slots[*slot].as_ref().expect("a value lives until its last reader")
            }
        }
    }

    /// Where the copies of a value that varies are kept.
    fn shelf(&self, source: &Source) -> Option<usize> {
        match *source {
            Source::Slot(slot) => Some(slot),
            Source::Feed(position) => Some(self.slots.len() + position),
            Source::Constant { .. } => None,
        }
    }

    /// A copy of the value that is on this device already.
    fn copy_on<'a>(&'a self, source: &'a Source, device: Device) -> Option<&'a Tensor> {
        let copies = match source {
            Source::Constant { resident, .. } => resident.as_slice(),
            _ => &self.copies[self.shelf(source)?],
        };
        copies.iter().find(|copy| copy.device() == device)
    }

    /// Replaces the `chosen` ones of a step's inputs by their copies on a device.
    pub fn bring(
        &mut self,
        step: &Step,
        inputs: &mut [Tensor],
        chosen: impl Fn(usize) -> bool,
        device: Device,
        run: &mut Run,
    ) -> Result<()> {
        let is_away = |&input: &usize| chosen(input) && inputs[input].device() != device;
        let away: SmallVec<[usize; 4]> = (0..inputs.len()).filter(is_away).collect();
        if away.is_empty() {
            return Ok(());
        }
        let mut missing = away.clone();
        missing.retain(|input| self.copy_on(&step.inputs[*input], device).is_none());
        missing.sort_by_key(|&input| (inputs[input].device(), self.shelf(&step.inputs[input])));
        missing.dedup_by_key(|input| self.shelf(&step.inputs[*input]));

        let originals = Vec::from_iter(missing.iter().map(|&input| &inputs[input]));
        let copies = run.lane.transfer(run.devices, &originals, device, Lifetime::Run)?;
        for (input, copy) in missing.into_iter().zip(copies) {
            let shelf = self.shelf(&step.inputs[input]).expect("constants are resident");
            self.copies[shelf].push(copy);
        }
        for input in away {
            inputs[input] =
                self.copy_on(&step.inputs[input], device).expect("it was copied").clone();
        }
        Ok(())
    }

    /// Stores a step's outputs, and frees what no later step reads.
    #[inline]
    pub fn complete(&mut self, step: &Step, outputs: Outputs, lane: &mut Lane) {
        for (slot, output) in step.outputs.clone().zip(outputs) {
            self.store(slot, output, lane);
        }
        for &slot in &step.releases {
            self.release(slot, lane);
        }
    }

    /// In a loop the slot may still hold the last turn's value.
    #[inline]
    pub fn store(&mut self, slot: usize, value: Tensor, lane: &mut Lane) {
        self.release(slot, lane);
        self.slots[slot] = Some(value);
    }

    /// Forgets the variants that die at a step, whose host op then holds them alone.
    pub fn surrender_variants(&mut self, step: &Step) {
        for &slot in &step.releases {
            self.slots[slot].take_if(|value| value.dtype() == DType::Variant);
        }
    }

    /// What is left of a step's inputs, for an error.
    pub fn describe(&self, step: &Step, feeds: &[Tensor]) -> Vec<String> {
        let is_there =
            |source: &&Source| source.slot().is_none_or(|slot| self.slots[slot].is_some());
        step.inputs
            .iter()
            .filter(is_there)
            .map(|source| self.find(source, feeds).to_string())
            .collect()
    }

    #[inline]
    pub fn release(&mut self, shelf: usize, lane: &mut Lane) {
        if let Some(value) = self.slots.get_mut(shelf).and_then(Option::take) {
            lane.reclaim(value);
        }
        while let Some(copy) = self.copies[shelf].pop() {
            lane.reclaim(copy);
        }
    }

    /// The results on the devices that they are wanted on, or else on the host.
    #[inline]
    pub fn deliver(
        &self,
        sources: &[Source],
        wanted: &[Device],
        run: &mut Run,
    ) -> Result<Vec<Tensor>> {
        let (feeds, mut downloads) = (run.feeds, Vec::new());
        let mut results = Vec::with_capacity(sources.len());
        for (position, source) in sources.iter().enumerate() {
            let value = self.find(source, feeds);
            results.push(
                match (value.device(), wanted.get(position).copied().unwrap_or(Device::Cpu)) {
                    (from, to) if from == to => {
                        let is_own = matches!(source, Source::Slot(_))
                            && Arc::strong_count(value.storage()) == 1;
                        run.detached(value, !is_own)?
                    }
                    (_, Device::Cpu) => {
                        downloads.push((position, value));
                        value.clone()
                    }
                    (_, to) => {
                        run.lane.transfer(run.devices, &[value], to, Lifetime::Own)?.remove(0)
                    }
                },
            );
        }
        if !downloads.is_empty() {
            downloads.sort_by_key(|(_, value)| value.device());
            let (positions, values): (Vec<_>, Vec<_>) = downloads.into_iter().unzip();
            let copies = run.lane.transfer(run.devices, &values, Device::Cpu, Lifetime::Own)?;
            positions.into_iter().zip(copies).for_each(|(position, copy)| results[position] = copy);
        }
        Ok(results)
    }

    /// Forgets the values that are left: the results and the feeds' copies, or after an error or
    /// a branch any.
    #[inline]
    pub fn end_run(&mut self, plan: &Plan, lane: &mut Lane, succeeded: bool) {
        for source in &plan.results {
            if let Source::Slot(slot) = *source {
                // Its memory is not one of the lane's buffers.
                self.slots[slot] = None;
                self.release(slot, lane);
            }
        }
        let first = if succeeded && !plan.has_branches { self.slots.len() } else { 0 };
        (first..self.copies.len()).for_each(|shelf| self.release(shelf, lane));
    }
}
