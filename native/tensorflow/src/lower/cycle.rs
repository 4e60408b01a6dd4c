//! Lowers one of TensorFlow 1's loops, which is a cycle among the nodes:
//!
//! ```text
//! Enter -> Merge -> Switch -> Exit
//!            ^        | while LoopCond
//!  NextIteration <- the body
//! ```

use std::sync::Arc;

use tenon_core::op::Binary;
use tenon_core::{Endpoint, Result, Tensor, Value, error};

use super::frame::{Frame, Outcome};
use super::nest::Loop;
use super::repeat::Turn;
use super::walk::Lowering;
use super::{Lowered, Scope, Scoped};
use crate::Node;
use crate::function::Library;

/// A loop's variable: a `Merge` and its two inputs.
struct Carried {
    merge: u32,
    enter: Endpoint,
    next: Endpoint,
    enter_position: i32,
}

impl Carried {
    fn of(merge: u32, nodes: &[Arc<Node>]) -> Option<Self> {
        let is_back_edge = |at: Endpoint| nodes[at.node as usize].is("NextIteration");
        let node = &nodes[merge as usize];
        let (enter, next, enter_position) = match node.inputs[..] {
            _ if !node.is("Merge") => return None,
            [enter, next] if is_back_edge(next) => (enter, next, 0),
            [next, enter] if is_back_edge(next) => (enter, next, 1),
            _ => return None,
        };
        Some(Self { merge, enter, next, enter_position })
    }
}

/// One loop while it is lowered.
pub struct Cycle<'a> {
    pub lowering: &'a Lowering,
    pub library: &'a Library,
    pub nodes: &'a [Arc<Node>],
    pub frame: &'a mut Frame,
    /// Its position in the frame's nest.
    pub index: usize,
}

impl Cycle<'_> {
    /// Lowers all the loop's members, once its `Enter`s are lowered.
    pub fn lower(&mut self) -> Result<()> {
        let Loop { enters, members, .. } = self.frame.nest.loops[self.index].clone();
        let outer = self.frame.scope;
        let narrow = |scope, &enter| self.lowering.both(scope, self.frame.scope_of(enter));
        let scope = enters.iter().try_fold(outer, narrow)?;
        self.frame.scope = scope;
        self.frame.depth += 1;
        let lowered = self.lowering.within(scope, || self.lower_members(&members));
        self.frame.depth -= 1;
        self.frame.scope = outer;
        lowered.map_err(|error| self.nodes[enters[0] as usize].blame(error))
    }

    fn lower_members(&mut self, members: &[u32]) -> Result<()> {
        let (lowering, nodes, scope) = (self.lowering, self.nodes, self.frame.scope);
        let is_own = |id: &u32| self.frame.nest.place(*id).runs_in == Some(self.index);
        let own = Vec::from_iter(members.iter().copied().filter(is_own));
        let of_op = |op| own.iter().copied().filter(move |&id| nodes[id as usize].is(op));
        let carried = Vec::from_iter(own.iter().filter_map(|&id| Carried::of(id, nodes)));
        if carried.is_empty() || scope == Scope::Never {
            return self.walk(members);
        }
        let [condition] = Vec::from_iter(of_op("LoopCond"))[..] else {
            return Err(error!(Unimplemented, "a loop must have one LoopCond"));
        };

        let origin = nodes[condition as usize].origin(self.frame.caller.as_deref());
        lowering.attribute_to(&origin);
        let entered = |variable: &Carried| self.taken_by(variable.merge, variable.enter);
        let mut initial = carried.iter().map(entered).collect::<Result<Vec<_>>>()?;
        // One more variable tells the first turn from the later ones, for the `Merge`s' indices.
        initial.push(Lowered::Value(self.int(0)));
        let last = lowering.repeat(&origin, &initial, |current| {
            self.turn(members, &carried, condition, current)
        })?;

        for exit in of_op("Exit") {
            let source = self.leaving(exit).ok_or_else(|| {
                let only = "only a loop's variable can leave it, by the Switch of its LoopCond";
                nodes[exit as usize].blame(error!(Unimplemented, "{only}"))
            })?;
            let value = match carried.iter().position(|variable| variable.merge == source.node) {
                Some(position) => last[position].clone(),
                None => self.frame.get(source).value,
            };
            lowering.attribute_to(&nodes[exit as usize].origin(self.frame.caller.as_deref()));
            let value =
                if self.takes_references(exit) { value } else { lowering.forward(&value)? };
            self.frame.outcomes.insert(exit, Outcome::new(scope, [value]));
        }
        Ok(())
    }

    fn turn(
        &mut self,
        members: &[u32],
        carried: &[Carried],
        condition: u32,
        current: &[Lowered],
    ) -> Result<Turn> {
        let (lowering, head) = (self.lowering, self.lowering.scope());
        lowering.expand(members.len());
        for member in members {
            self.frame.outcomes.remove(member);
            let inner = self.frame.nest.place(*member).runs_in.filter(|&own| own != self.index);
            inner.inspect(|inner| _ = self.frame.entered.remove(inner));
        }
        let is_later = lowering.read(&current[carried.len()])?;
        for (variable, value) in carried.iter().zip(current) {
            let first = self.int(variable.enter_position);
            let index = Lowered::Value(lowering.add(Binary::BitwiseXor, &[first, is_later])?);
            self.frame.outcomes.insert(variable.merge, Outcome::new(head, [value.clone(), index]));
        }
        self.frame.scope = head;
        self.walk(&[condition])?;
        self.walk(members)?;

        let body = match self.frame.get(Endpoint { node: condition, index: 0 }) {
            Scoped { value: Lowered::Value(value), scope } => lowering.when(scope, value, true)?,
            _ => Scope::Never,
        };
        if body == Scope::Never {
            return Ok(Turn { body, next: Vec::new() });
        }
        let next = carried.iter().map(|variable| self.taken_by(variable.merge, variable.next));
        let mut next = lowering.within(body, || next.collect::<Result<Vec<_>>>())?;
        let is_index = |at: &Endpoint| {
            at.index == 1 && carried.iter().any(|variable| variable.merge == at.node)
        };
        if members.iter().flat_map(|&id| &self.nodes[id as usize].inputs).any(is_index) {
            next.push(Lowered::Value(self.int(1)));
        }
        Ok(Turn { body, next })
    }

    fn walk(&mut self, roots: &[u32]) -> Result<()> {
        self.lowering.walk(self.nodes, self.library, self.frame, Some(self.index), roots)
    }

    /// The value that a `Merge` takes from one of its inputs.
    fn taken_by(&self, merge: u32, input: Endpoint) -> Result<Lowered> {
        let value = self.lowering.demand(self.frame.get(input))?;
        if self.takes_references(merge) { Ok(value) } else { self.lowering.dereference(&value) }
    }

    fn takes_references(&self, node: u32) -> bool {
        self.nodes[node as usize].op.starts_with("Ref")
    }

    /// The `Merge` or the `Enter` whose last value an `Exit` gives.
    fn leaving(&self, exit: u32) -> Option<Endpoint> {
        let node = |at: Endpoint| &self.nodes[at.node as usize];
        let behind_copies = |mut at: Endpoint| {
            while node(at).is("Identity") && !self.frame.feeds.has(at) {
                at = node(at).inputs[0];
            }
            at
        };
        let side = behind_copies(self.nodes[exit as usize].inputs[0]);
        let switch = Some(node(side)).filter(|node| node.is("Switch") && side.index == 0)?;
        let [source, condition] = [0, 1].map(|input| behind_copies(switch.inputs[input]));
        let is_variable =
            node(source).is("Enter") || Carried::of(source.node, self.nodes).is_some();
        (is_variable && source.index == 0 && node(condition).is("LoopCond")).then_some(source)
    }

    fn int(&self, int: i32) -> Value {
        self.lowering.graph.borrow_mut().constant(Tensor::scalar(int))
    }
}
