//! Converts what a run is given, and what it reports, between the engine's types and the messages
//! that cross JNI, which are generated from `bridge.schema`.

use std::time::Duration;

use tenon_engine::{DType, Interrupts, PathFeed, PathKind, Report, Request, Timing};

use super::{
    DeviceCopy, NodePlacement, PlacementReport, RunInputs, RunRequest, StepTiming, StopConditions,
    TensorInfo,
};

impl From<RunRequest> for Request {
    #[inline]
    fn from(request: RunRequest) -> Self {
        Self {
            feeds: request.feeds,
            fetches: request.fetches,
            targets: request.targets,
            ..Self::default()
        }
    }
}

impl RunInputs {
    /// The feeds that may name files. Any other string is only text. A feed that Java made from a
    /// path serves every file op. If `saver_prefixes` is set, the other strings may name a
    /// checkpoint to save or restore.
    #[inline]
    pub fn paths(&self) -> Vec<PathFeed> {
        let mut paths = Vec::new();
        for (position, feed) in self.feeds.iter().enumerate() {
            if feed.dtype() != DType::String {
                continue;
            }
            if self.path_feeds.contains(&(position as u32)) {
                paths.push(PathFeed { position, kind: PathKind::Declared });
            } else if self.saver_prefixes {
                paths.push(PathFeed { position, kind: PathKind::SaverPrefix });
            }
        }
        paths
    }
}

impl StopConditions {
    /// What can end work that starts now.
    #[inline]
    pub fn interrupts(conditions: Option<&Self>) -> Interrupts<'_> {
        let Some(conditions) = conditions else { return Interrupts::default() };
        match conditions.timeout() {
            Some(timeout) => conditions.cancellation().with_timeout(timeout),
            None => conditions.cancellation(),
        }
    }

    /// The cancellation without the timeout. Loading a model uses this, since its timeout starts
    /// only once the files have been read.
    pub fn cancellation(&self) -> Interrupts<'_> {
        Interrupts { cancelled: self.cancellation.as_deref(), ..Interrupts::default() }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_nanos.map(Duration::from_nanos)
    }
}

impl From<Timing> for StepTiming {
    fn from(timing: Timing) -> Self {
        let [inputs, outputs] = [timing.inputs, timing.outputs].map(|facts| {
            facts.into_iter().map(|fact| TensorInfo::unnamed(fact.dtype, fact.shape)).collect()
        });
        Self {
            position: timing.step as u32,
            nodes: timing.origins.iter().map(|origin| origin.name.to_string()).collect(),
            op: timing.origins.first().map_or(String::new(), |origin| origin.op.to_string()),
            kernel: timing.op,
            device: timing.device,
            inputs,
            outputs,
            flops: timing.flops as i64,
            start_nanos: timing.start.as_nanos() as i64,
            duration_nanos: timing.duration.as_nanos() as i64,
        }
    }
}

impl From<Report> for PlacementReport {
    fn from(report: Report) -> Self {
        let mut nodes = Vec::new();
        for placement in report.nodes {
            nodes.push(NodePlacement {
                name: placement.origin.name.to_string(),
                op: placement.origin.op.to_string(),
                device: placement.device,
                reason: placement.reason,
                inputs: placement.inputs.iter().map(|input| input.name.to_string()).collect(),
            });
        }

        let mut copies = Vec::new();
        for copy in report.copies {
            let value = TensorInfo {
                name: copy.origin.name.to_string(),
                data_type: copy.value.dtype.into(),
                shape: copy.value.shape,
            };
            copies.push(DeviceCopy { value, from: copy.from, to: copy.to });
        }
        Self { nodes, copies }
    }
}
