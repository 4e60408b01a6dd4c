//! `NativeSession`.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;

use jni::objects::{JByteArray, JClass, JObject};
use jni::{Env, EnvUnowned};
use tenon_core::{Error, Request, Result, Tensor};
use tenon_cpu::{CpuBackend, CpuOptions};
use tenon_runtime::{Call, Devices, Policy, RunOptions, Session};
use tenon_tensorflow::Graph;

use crate::guard::{Outcome, guard};
use crate::handles::{self, Id};
use crate::message::{Reader, Writer, receive};

/// Opens a session with the `SessionOptions` that come next in a message.
pub fn open(graph: Arc<Graph>, options: &mut Reader) -> Result<Session> {
    let threads = NonZeroUsize::new(options.count());
    let simd = option(options.string(), "tenon.cpu.simd")?;
    let passes = option(options.string(), "tenon.passes")?.unwrap_or_default();
    let cpu = CpuOptions { threads, simd };
    log::debug!("opening a session on {} nodes, with {cpu:?}", graph.len());
    let devices = Devices::new(Arc::new(CpuBackend::new(cpu)), Arc::default(), Default::default());
    Ok(Session::new(graph, devices, passes, Policy::default()))
}

/// An option's value, unless it is empty.
fn option<T: FromStr<Err = Error>>(text: &str, property: &str) -> Result<Option<T>> {
    let value = (!text.is_empty()).then(|| text.parse()).transpose();
    value.map_err(|error: Error| error.context(format_args!("the option {property}")))
}

/// The call and the feeds of a `Session.Runner`.
fn read_run(env: &Env, session: &Session, run: &JByteArray) -> Outcome<(Arc<Call>, Vec<Tensor>)> {
    let message = receive(env, run)?;
    let mut message = Reader::new(&message);
    let request = Request {
        feeds: message.list(Reader::endpoint),
        fetches: message.list(Reader::endpoint),
        targets: message.list(Reader::node),
    };
    let feeds = request.feeds.iter().map(|_| message.tensor()).collect::<Result<_>>()?;
    Ok((session.call(request), feeds))
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeSession_create(
    env: EnvUnowned,
    _: JClass,
    graph: Id,
    options: JByteArray,
) -> Id {
    guard(env, |env| {
        let session = open(handles::get(graph)?, &mut Reader::new(&receive(env, &options)?))?;
        Ok(handles::insert(Arc::new(session)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeSession_run<'local>(
    env: EnvUnowned<'local>,
    _: JObject,
    id: Id,
    run: JByteArray,
) -> JByteArray<'local> {
    guard(env, |env| {
        let session = handles::get::<Session>(id)?;
        let (call, feeds) = read_run(env, &session, &run)?;
        let mut reply = Writer::new();
        for fetch in session.run(&call, &feeds, RunOptions::default())? {
            reply.tensor(fetch)?;
        }
        reply.send(env)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_NativeSession_place<'local>(
    env: EnvUnowned<'local>,
    _: JObject,
    id: Id,
    run: JByteArray,
) -> JByteArray<'local> {
    guard(env, |env| {
        let session = handles::get::<Session>(id)?;
        let (call, feeds) = read_run(env, &session, &run)?;
        let mut reply = Writer::new();
        reply.list(
            session.placement(&call, &feeds, RunOptions::default())?.nodes,
            |reply, placement| {
                reply.string(&placement.origin.name);
                reply.string(&placement.origin.op);
                reply.string(&placement.device.to_string());
                reply.string(&placement.reason);
            },
        );
        reply.send(env)
    })
}
