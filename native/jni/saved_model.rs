//! `SavedModel`.

use std::sync::Arc;

use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use tenon_core::Device;
use tenon_runtime::RunOptions;
use tenon_tensorflow::{Graph, SavedModel, SignatureTensor, StartupRun};

use crate::guard::guard;
use crate::message::{Reader, Writer, receive};
use crate::model_files::ModelFiles;
use crate::run_options::Controls;
use crate::session;

fn write_tensors(reply: &mut Writer, graph: &Graph, tensors: &[SignatureTensor]) {
    reply.list(tensors, |reply, tensor| {
        let node = graph.node(tensor.endpoint.node).expect("a signature is of its own graph");
        reply.string(&tensor.name);
        reply.string(&format!("{}:{}", node.name(), tensor.endpoint.index));
        reply.int(tensor.data_type.0);
        reply.shape(&tensor.shape);
    });
}

/// Replies with a graph, a session that has started up, the signatures, the weights, the
/// saver, and whether the model goes on needing its files.
#[unsafe(no_mangle)]
extern "system" fn Java_dev_tenon_SavedModel_read<'local>(
    env: EnvUnowned<'local>,
    _: JClass,
    request: JByteArray,
) -> JByteArray<'local> {
    guard(env, |env| {
        let request = receive(env, &request)?;
        let mut request = Reader::new(&request);
        let (files, tags): (_, Vec<_>) =
            (ModelFiles::new(&mut request), request.list(Reader::string));
        let (model, session) = files.read(|path| {
            let model = SavedModel::read_with(path, &tags, request.device_fields())?;
            let session = session::open(model.graph.clone(), &mut request)?;
            let controls = Controls::read(&mut request)?;
            // Loading touches no GPU. The first run there uploads the weights that it reads.
            let on_cpu = RunOptions {
                device: Some(Device::Cpu),
                interrupts: controls.interrupts(),
                ..RunOptions::default()
            };
            for StartupRun { request, feeds } in &model.startup {
                let call = session.call(request.clone());
                session::as_run(on_cpu, |options| session.run(&call, feeds, options))?;
            }
            Ok((model, session))
        })?;

        let mut reply = Writer::new();
        reply.handle(model.graph.clone());
        reply.handle(Arc::new(session));
        reply.list(&model.signatures, |reply, signature| {
            reply.string(&signature.name);
            write_tensors(reply, &model.graph, &signature.inputs);
            write_tensors(reply, &model.graph, &signature.outputs);
        });
        write_tensors(&mut reply, &model.graph, &model.weights);
        model.saver.iter().for_each(|output| reply.string(output));
        reply.int(model.has_assets.into());
        reply.send(env)
    })
}
