//! When each slot of a plan dies.
//!
//! A slot is released by its last reader, if that runs; the end of the run clears what branches
//! leave. A value from before a loop lives until the loop ends. A loop's variable also dies at its
//! last reader in the body, since a new value is then sure to come: so a list grows in place.

use std::collections::HashMap;

use crate::plan::{Action, Source, Step};

/// A step, and whether it is the end of the loop that the step repeats.
type Moment = (usize, bool);

/// The steps of a loop, from its head to its `Repeat`.
#[derive(Clone, Copy)]
struct Span {
    head: usize,
    end: usize,
}

pub(crate) fn schedule(steps: &mut [Step], results: &[Source], slots: usize) {
    let mut ends = HashMap::new();
    let mut carried = HashMap::new();
    for (end, step) in steps.iter().enumerate() {
        if let Action::Repeat { head, carries, .. } = &step.action {
            ends.insert(*head, end);
            carried.extend(carries.iter().map(|&slot| (slot, Span { head: *head, end })));
        }
    }

    // For each slot: the step that made it, its last use, and its last use within its own loop.
    let mut lives: Vec<(usize, Moment, Option<Moment>)> = vec![Default::default(); slots];
    let mut open: Vec<Span> = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        open.extend(ends.get(&position).map(|&end| Span { head: position, end }));
        for slot in step.inputs.iter().filter_map(Source::slot) {
            let own = carried.get(&slot).filter(|span| (span.head..=span.end).contains(&position));
            let (made, last, last_inside) = &mut lives[slot];
            let made = own.map_or(*made, |span| span.head);
            let around = open.iter().find(|span| span.head > made);
            let moment = around.map_or((position, false), |span| (span.end, true));
            match own {
                Some(_) => *last_inside = Some(moment).max(*last_inside),
                None => *last = moment.max(*last),
            }
        }
        for slot in step.outputs.clone() {
            let end = carried.get(&slot).map_or((position, false), |span| (span.end, true));
            lives[slot] = (end.0, end, None);
        }
        open.pop_if(|span| span.end == position);
    }

    let mut is_result = vec![false; slots];
    results.iter().filter_map(Source::slot).for_each(|slot| is_result[slot] = true);
    let makers: HashMap<usize, usize> = (0..steps.len())
        .map(|step| (steps[step].outputs.start, step))
        .filter(|&(_, step)| !steps[step].outputs.is_empty())
        .collect();
    for (slot, (_, last, last_inside)) in lives.into_iter().enumerate() {
        let is_in_body = |&(step, _): &Moment| {
            let outer = |&token: &usize| steps[makers[&token]].scope;
            std::iter::successors(steps[step].scope, outer)
                .any(|token| Some(token) == steps[carried[&slot].end].scope)
        };
        let early = last_inside.filter(is_in_body);
        for (step, is_exit) in early.into_iter().chain((!is_result[slot]).then_some(last)) {
            match &mut steps[step].action {
                Action::Repeat { exit_releases, .. } if is_exit => exit_releases.push(slot),
                _ => steps[step].releases.push(slot),
            }
        }
    }
}
