//! A model as a list of calls of layers, and the walk that makes those calls.

use std::collections::BTreeSet;
use std::rc::Rc;

use tenon_core::{Result, ensure, error, limit, refuse};
use tenon_tensorflow::expr::Expr;

use super::lost_masks::LostMasks;
use super::unique;
use crate::formulas::{known_size, squeeze};
use crate::layer::{Arguments, Call, Forward, Input, Interface, Layer, Setup, Value};

/// An output of a step, by the step's position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub step: usize,
    pub output: usize,
}

/// What gives a model's tensors.
pub enum Step {
    /// One of its inputs.
    Input,
    /// A call of a layer.
    Call(Rc<Layer>, Arguments<Source>),
    /// A call of a layer on all the outputs of some steps.
    Chain(Rc<Layer>, Vec<usize>),
}

/// A model's layers, and how they are connected.
#[derive(Default)]
pub struct Network {
    pub steps: Vec<Step>,
    /// Each input, after the position of its step.
    pub inputs: Vec<(usize, Input)>,
    pub outputs: Vec<Output>,
}

/// Some of a model's results.
pub struct Output {
    pub key: String,
    pub step: usize,
    /// Which output of the step it is. `None` stands for all of them.
    pub output: Option<usize>,
}

impl Step {
    /// The layer that it calls.
    pub fn layer(&self) -> Option<&Layer> {
        match self {
            Self::Input => None,
            Self::Call(layer, _) | Self::Chain(layer, _) => Some(layer),
        }
    }

    /// The steps that it reads.
    pub fn needs(&self) -> Vec<usize> {
        match self {
            Self::Input => Vec::new(),
            Self::Call(_, arguments) => arguments.tensors().iter().map(|it| it.step).collect(),
            Self::Chain(_, steps) => steps.clone(),
        }
    }
}

impl Network {
    /// Ends the rule of a model.
    pub fn finish(self, setup: &Setup) -> Result<Forward> {
        // Models that each call the next twice would take long to reach the limit node by node.
        let call_count = self.steps.iter().filter_map(Step::layer).map(Layer::call_count).sum();
        limit::NODES.check(call_count, "it makes too many calls of layers")?;
        setup.set_interface(Interface {
            call_count,
            inputs: self.inputs.iter().map(|(_, input)| input.clone()).collect(),
            output_keys: self.outputs.iter().map(|output| output.key.clone()).collect(),
        });
        let order = self.order()?;
        let layer_names = self.steps.iter().map(|step| step.layer().map(|it| it.name.clone()));
        let mut layer_names = Vec::from_iter(layer_names.map(Option::unwrap_or_default));
        for (step, input) in &self.inputs {
            layer_names[*step] = input.name.clone();
        }
        let names = unique(layer_names.iter());
        let lost_masks = LostMasks::find(&self);
        Ok(Forward::general(move |call| self.run(call, &order, &names, &lost_masks))
            .without_autocast())
    }

    /// The positions of the steps, each after those that it reads. A model may be thousands of
    /// layers deep, so this is no recursion.
    fn order(&self) -> Result<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.steps.len()];
        let mut unmet_needs = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let needs = step.needs();
            needs.iter().for_each(|&needed| readers[needed].push(position));
            unmet_needs.push(needs.len());
        }

        // Taking the first step that is ready keeps the config's order where that is possible.
        let is_ready = |position: &usize| unmet_needs[*position] == 0;
        let mut ready = BTreeSet::from_iter((0..self.steps.len()).filter(is_ready));
        let mut order = Vec::new();
        while let Some(position) = ready.pop_first() {
            order.push(position);
            for &reader in &readers[position] {
                unmet_needs[reader] -= 1;
                if unmet_needs[reader] == 0 {
                    ready.insert(reader);
                }
            }
        }
        ensure!(order.len() == self.steps.len(), "its layers are connected in a cycle");
        Ok(order)
    }

    fn run<'a>(
        &self,
        call: &Call<'a>,
        order: &[usize],
        names: &[String],
        lost_masks: &LostMasks,
    ) -> Result<Vec<Value<'a>>> {
        let given = call.inputs()?;
        let mut results: Vec<Vec<Value>> = vec![Vec::new(); self.steps.len()];
        match &self.inputs[..] {
            // A `Sequential` that does not declare its input passes on whatever it gets.
            [(step, input)] if input.shape.rank().is_none() => results[*step] = given,
            inputs if inputs.len() == given.len() => {
                for ((step, input), value) in inputs.iter().zip(given) {
                    results[*step] = vec![Value { tensor: conform(value.tensor, input), ..value }];
                }
            }
            inputs => refuse!("it takes {} inputs, not {}", inputs.len(), given.len()),
        }

        let output_at = |results: &[Vec<Value<'a>>], Source { step, output }| {
            let missing = || error!(InvalidArgument, "'{}' has no output {output}", names[step]);
            results[step].get(output).copied().ok_or_else(missing)
        };
        for &position in order {
            let (layer, arguments) = match &self.steps[position] {
                Step::Input => continue,
                Step::Call(layer, arguments) => {
                    let read = |source| {
                        let value = output_at(&results, source)?;
                        let mask = value.mask.filter(|_| !lost_masks.is_lost(source, position));
                        Ok(Value { mask, ..value })
                    };
                    (layer, arguments.try_map(&read)?)
                }
                Step::Chain(layer, steps) => {
                    let inputs = steps.iter().flat_map(|&step| &results[step]).copied();
                    (layer, Arguments::of_tensors(&Vec::from_iter(inputs)))
                }
            };
            results[position] = call.call(layer, &names[position], arguments)?;
        }

        let mut outputs = Vec::new();
        for &Output { step, output, .. } in &self.outputs {
            match output {
                Some(output) => outputs.push(output_at(&results, Source { step, output })?),
                None => outputs.extend(&results[step]),
            }
        }
        Ok(outputs)
    }
}

/// Fits a tensor to a model's input as Keras does: by a cast, and by a last axis of size 1.
fn conform<'a>(x: Expr<'a>, input: &Input) -> Expr<'a> {
    let x = x.cast(input.dtype);
    let (Some(rank), Some(dims)) = (x.known_rank(), input.shape.dims()) else { return x };
    if rank == dims.len() + 1 && known_size(x, -1) == Some(1) {
        squeeze(x, -1)
    } else if rank + 1 == dims.len() && dims[rank].known() == Some(1) {
        x.expand_dims(-1)
    } else {
        x
    }
}
