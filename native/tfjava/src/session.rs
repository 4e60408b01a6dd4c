//! `TF_Session`: opening one on a graph or on a saved model, and running it.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use tenon_engine::messages::{self, NodeExecution, RunConfig, SessionConfig};
use tenon_engine::{
    DType, DataType, Endpoint, ErrorKind, LoadOptions, PathFeed, PathKind, Request, Result,
    RunOptions, Session, Tensor, Timing, ensure, files, lock,
};

use crate::buffer::Buffer;
use crate::graph::{GraphHandle, Operation, Output};
use crate::javacpp::{CText, Count, Memory, Method, Port, Ptr, Size, Void, delete, held_types};
use crate::process::{Config, RunSettings, engine};
use crate::status::Status;
use crate::tensor::HostTensor;

/// The `ConfigProto` of a session that is yet to be opened, if it has been given one.
#[derive(Default)]
struct Options(Mutex<Option<SessionConfig>>);

struct SessionHandle {
    session: Session,
    settings: RunSettings,
    /// What the addresses of its operations start from.
    graph_address: Ptr<GraphHandle>,
    graph: Arc<GraphHandle>,
}

held_types! {
    Options => "TF_SessionOptions",
    SessionHandle => "TF_Session",
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_NewSessionOptions", || Ptr::new(Options::default())),
        Method::function("TF_DeleteSessionOptions", delete::<Options>),
        Method::function("TF_SetConfig", set_config),
        Method::function("TF_NewSession", open),
        Method::function("TF_LoadSessionFromSavedModel", load),
        Method::function("TF_SessionRun", run),
        // A run under way keeps its session, so there is nothing to wait for before deleting.
        Method::function("TF_CloseSession", |session: Ptr<SessionHandle>, status: Arc<Status>| {
            status.report(|| session.get().map(drop))
        }),
        Method::function("TF_DeleteSession", |session: Ptr<SessionHandle>, status: Arc<Status>| {
            status.report(|| delete(session))
        }),
    ]
}

fn set_config(options: Arc<Options>, proto: Memory<Void>, Size(length): Size, status: Arc<Status>) {
    *lock(&options.0) = status.report(|| SessionConfig::parse(&proto.read_bytes(length)?));
}

fn open(
    graph_address: Ptr<GraphHandle>,
    options: Arc<Options>,
    status: Arc<Status>,
) -> Option<Ptr<SessionHandle>> {
    status.report(|| {
        let graph = graph_address.get()?;
        let config = Config::new(lock(&options.0).as_ref())?;
        let session = engine()?.session(&graph.graph(), &config.session);
        Ok(Ptr::new(SessionHandle { session, settings: config.runs, graph_address, graph }))
    })
}

#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn load(
    options: Arc<Options>,
    run_options: Option<Arc<Buffer>>,
    CText(location): CText,
    tags: Memory<Ptr<u8>>,
    Count(tag_count): Count,
    graph_address: Ptr<GraphHandle>,
    meta_graph: Option<Arc<Buffer>>,
    status: Arc<Status>,
) -> Option<Ptr<SessionHandle>> {
    status.report(|| {
        let graph = graph_address.get()?;
        let Config { session, runs: settings } = Config::new(lock(&options.0).as_ref())?;
        let options = LoadOptions {
            tags: tags.follow(tag_count)?.iter().map(Memory::read_text).collect(),
            session,
            startup_timeout: RunConfig::parse(&Buffer::bytes(run_options))?
                .timeout
                .or(settings.timeout),
            // TensorFlow's API has no reset.
            forgoes_reset: true,
            ..LoadOptions::default()
        };
        let model = engine()?.load(&files::local_path(&location)?, &options).map_err(|error| {
            // Programs look for TensorFlow's words.
            let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Incomplete);
            if is_missing { error.context("Could not find SavedModel") } else { error }
        })?;

        if let Some(meta_graph) = meta_graph {
            meta_graph.set(model.graph.export_meta_graph()?.unwrap_or_default());
        }
        graph.adopt(model.graph)?;
        Ok(Ptr::new(SessionHandle { session: model.session, settings, graph_address, graph }))
    })
}

#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn run(
    session: Arc<SessionHandle>,
    run_options: Option<Arc<Buffer>>,
    inputs: Memory<Port<Output>>,
    input_values: Memory<Ptr<HostTensor>>,
    Count(input_count): Count,
    outputs: Memory<Port<Output>>,
    output_values: Memory<Ptr<HostTensor>>,
    Count(output_count): Count,
    targets: Memory<Ptr<Operation>>,
    Count(target_count): Count,
    metadata: Option<Arc<Buffer>>,
    status: Arc<Status>,
) {
    status.report(|| {
        ensure!(
            output_count + target_count > 0,
            "Must specify at least one target to fetch or execute."
        );
        let graph = session.graph_address;
        let request = Request {
            feeds: graph.endpoints(&inputs, input_count)?,
            fetches: graph.endpoints(&outputs, output_count)?,
            targets: graph.node_ids(&targets, target_count)?,
            ..Request::default()
        };
        // The handles keep the feeds' memory, even if another thread closes them during the run.
        let handles = input_values
            .read(input_count)?
            .into_iter()
            .map(Ptr::get)
            .collect::<Result<Vec<_>>>()?;
        let feeds = handles.iter().map(|handle| handle.tensor()).collect::<Result<Vec<_>>>()?;

        let config = RunConfig::parse(&Buffer::bytes(run_options))?;
        let request = session.allowing_shapes_of(&feeds, request)?;
        let fetches = request.fetches.clone();
        let results = session.run(request, &feeds, config, metadata.as_deref())?;
        let declared = fetches.into_iter().zip(results).map(|(at, it)| session.declared(at, it));
        output_values.write_with(declared.collect::<Result<Vec<_>>>()?, HostTensor::pointer_to)
    });
}

impl SessionHandle {
    /// A result with the type of its output, which tells quantised levels from plain integers. The
    /// graph may not know the type that a custom op gives.
    fn declared(&self, output: Endpoint, result: Tensor) -> Result<(DataType, Tensor)> {
        let declared = self.session.graph().node(output.node)?.output_type(output.index)?;
        let dtype = result.dtype();
        Ok((if declared.is_stored_as(dtype) { declared } else { dtype.into() }, result))
    }

    /// TensorFlow's C API takes feeds of any shape, and programs rely on that. The declared shapes
    /// make for faster plans, so they are given up only if a feed does not fit.
    fn allowing_shapes_of(&self, feeds: &[Tensor], mut request: Request) -> Result<Request> {
        for (output, feed) in request.feeds.iter().zip(feeds) {
            let declared = self.session.graph().node(output.node)?.declared_shape();
            request.ignores_declared_shapes |= !declared.admits(feed.shape());
        }
        Ok(request)
    }

    fn run(
        &self,
        request: Request,
        feeds: &[Tensor],
        config: RunConfig,
        metadata: Option<&Buffer>,
    ) -> Result<Vec<Tensor>> {
        let Self { session, settings, graph, .. } = self;
        let options = RunOptions {
            paths: &saver_prefixes(feeds),
            // The program has then put each file op there itself, with all that leads to its path.
            allows_any_path: !graph.has_imports(),
            ..settings.options(config.timeout)
        };
        let call = session.call(request);
        let key = || (Arc::as_ptr(&call), Vec::from_iter(feeds.iter().map(Tensor::shape)));
        settings.log_placement(key, || session.placement(&call, feeds, options))?;

        let Some(metadata) = metadata.filter(|_| config.traces) else {
            return session.run(&call, feeds, options);
        };
        let start = SystemTime::now();
        let (results, timings) = session.profile(&call, feeds, options)?;
        let executions = timings.into_iter().map(|timing| self.describe(timing, start));
        metadata.set(messages::run_metadata(&Vec::from_iter(executions)));
        Ok(results)
    }

    /// A step under the name of the first node that it stands for.
    fn describe(&self, timing: Timing, run_start: SystemTime) -> NodeExecution {
        let origin = timing.origins.first();
        let start = (run_start + timing.start).duration_since(UNIX_EPOCH).unwrap_or_default();
        NodeExecution {
            name: origin.map_or(String::new(), |origin| origin.name.clone()),
            op: origin.map_or(timing.op, |origin| origin.op.clone()),
            device: self.settings.in_graph(timing.device),
            start_nanos: start.as_nanos() as i64,
            nanos: timing.duration.as_nanos() as i64,
            outputs: timing
                .outputs
                .into_iter()
                .map(|fact| (fact.dtype.into(), fact.shape))
                .collect(),
        }
    }
}

/// `Session.save` and `restore` feed a checkpoint's prefix as a plain string.
fn saver_prefixes(feeds: &[Tensor]) -> Vec<PathFeed> {
    let strings = feeds.iter().enumerate().filter(|(_, feed)| feed.dtype() == DType::String);
    strings.map(|(position, _)| PathFeed { position, kind: PathKind::SaverPrefix }).collect()
}
