//! A session: a model's variables, and the plans that were made for its requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tenon_core::{Backend, Frontend, Graph, Request, Result, Tensor, ensure};

use crate::diagnose::diagnose;
use crate::executor::{Lane, Workspace};
use crate::idle::{Idle, lock};
use crate::passes::{Context, Passes};
use crate::pattern::Pattern;
use crate::placement::{self, Placement};
use crate::plan::Plan;
use crate::profile::Timing;
use crate::variables::{Outdated, Variables};

/// How many programs a call keeps, for feeds of different ranks.
const MOST_PROGRAMS: usize = 8;

/// Runs a model. Any number of threads may do so at once, and no lock is held while kernels run.
pub struct Session {
    frontend: Arc<dyn Frontend>,
    cpu: Arc<dyn Backend>,
    passes: Passes,
    variables: Variables,
    calls: Mutex<HashMap<Request, Arc<Call>>>,
    lanes: Idle<Lane>,
}

/// A request, with all that its session has worked out for it.
pub struct Call {
    request: Request,
    /// Held while compiling, so that callers who arrive together share the work.
    programs: Mutex<Vec<Arc<Program>>>,
}

/// A request compiled for feeds of a certain pattern.
struct Program {
    pattern: Pattern,
    /// Set when a variable that the plan took for a constant is written.
    outdated: Arc<Outdated>,
    lowered: Graph,
    plan: Plan,
    workspaces: Idle<Workspace>,
}

impl Session {
    /// A session whose variables are not yet initialised.
    pub fn new(frontend: Arc<dyn Frontend>, cpu: Arc<dyn Backend>, passes: Passes) -> Self {
        let (variables, calls, lanes) = Default::default();
        Self { frontend, cpu, passes, variables, calls, lanes }
    }

    /// The call for a request. It is compiled when it first runs.
    pub fn call(&self, request: Request) -> Arc<Call> {
        let new = |request: &Request| {
            Arc::new(Call { request: request.clone(), programs: Mutex::default() })
        };
        lock(&self.calls).entry(request).or_insert_with_key(new).clone()
    }

    /// Runs one of this session's calls, with a tensor for each feed, and returns the fetches.
    pub fn run(&self, call: &Call, feeds: &[Tensor]) -> Result<Vec<Tensor>> {
        self.execute(call, feeds, None)
    }

    /// As [`Self::run`], and times each step.
    pub fn profile(&self, call: &Call, feeds: &[Tensor]) -> Result<(Vec<Tensor>, Vec<Timing>)> {
        let mut timings = Vec::new();
        Ok((self.execute(call, feeds, Some(&mut timings))?, timings))
    }

    fn execute(
        &self,
        call: &Call,
        feeds: &[Tensor],
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Vec<Tensor>> {
        let program = self.program(call, feeds)?;
        let Program { plan, workspaces, lowered, .. } = &*program;
        let run = |lane: &mut Lane| {
            workspaces.lend(
                || Ok(Workspace::new(plan)),
                |workspace| workspace.run(plan, lane, feeds, timings),
            )
        };
        self.lanes
            .lend(|| Lane::open(&*self.cpu), run)
            .map_err(|error| diagnose(error, lowered, feeds))
    }

    /// Where each node of a call runs when it is given these feeds.
    pub fn placement(&self, call: &Call, feeds: &[Tensor]) -> Result<Vec<Placement>> {
        let program = self.program(call, feeds)?;
        Ok(placement::report(&program.lowered, &program.plan.graph, self.cpu.device()))
    }

    /// The graph that runs for a call, after all passes.
    pub fn optimised(&self, call: &Call, feeds: &[Tensor]) -> Result<Graph> {
        Ok(self.program(call, feeds)?.plan.graph.clone())
    }

    fn program(&self, call: &Call, feeds: &[Tensor]) -> Result<Arc<Program>> {
        let (wanted, given) = (call.request.feeds.len(), feeds.len());
        ensure!(wanted == given, "the call takes {wanted} feeds, not {given}");
        let suits =
            |program: &&Arc<Program>| program.pattern.holds_for(feeds) && !program.outdated.get();
        let mut programs = lock(&call.programs);
        if let Some(program) = programs.iter().find(suits) {
            return Ok(program.clone());
        }
        let earlier = programs.iter().find(|program| program.pattern.has_ranks_of(feeds));
        let pattern = Pattern::of(feeds, earlier.map(|program| &program.pattern));
        let program = Arc::new(self.compile(&call.request, pattern)?);
        programs.retain(|old| !old.outdated.get() && !old.pattern.has_ranks_of(feeds));
        programs.truncate(MOST_PROGRAMS - 1);
        programs.insert(0, program.clone());
        Ok(program)
    }

    fn compile(&self, request: &Request, pattern: Pattern) -> Result<Program> {
        let lowered = self.frontend.lower(request, &pattern.ranks())?;
        let outdated = Arc::default();
        let context = Context {
            cpu: &*self.cpu,
            pattern: &pattern,
            variables: &self.variables,
            outdated: &outdated,
        };
        let optimised = self.passes.apply(&lowered, &context)?;
        log::trace!("optimised graph:\n{optimised}");
        let plan = Plan::new(optimised, &*self.cpu, &self.variables)?;
        Ok(Program { pattern, outdated, lowered, plan, workspaces: Idle::default() })
    }
}
