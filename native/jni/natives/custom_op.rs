//! Ops that are written in Java. The other end is the class `CustomOpCallback`.

use std::sync::Arc;

use jni::objects::JObject;
use jni::{Env, jni_sig, jni_str};
use tenon_engine::{
    CustomKernel, CustomNode, CustomOp, CustomOutput, Result, Session, Tensor, error,
};

use super::machine::engine;
use crate::handles;
use crate::jvm::{EdgeResult, GlobalObject, WeakObject, with_java};
use crate::messages::{CustomOpInputs, CustomOpNode, CustomOpOutputs, CustomOpSpecs};
use crate::wire::{receive_message, send_message};

/// A `CustomOpCallback`. Each Java session keeps its own alive, so the reference is weak: a strong
/// one would leak an op that refers to its session.
#[derive(Clone, Debug)]
pub struct JavaOp {
    callback: Arc<WeakObject>,
}

impl CustomOp for JavaOp {
    fn bind(&self, node: CustomNode) -> Result<(Vec<CustomOutput>, CustomKernel)> {
        let node = self.create_node(node.try_into()?)?;
        let outputs = self.describe(&node)?;

        let op = self.clone();
        Ok((outputs, Box::new(move |inputs| op.run(&node, inputs))))
    }
}

impl JavaOp {
    pub fn new(callback: Arc<WeakObject>) -> Self {
        Self { callback }
    }

    /// Has Java make the object that it passes to the op in each call for this node.
    fn create_node(&self, node: CustomOpNode) -> Result<GlobalObject> {
        self.with_callback(|env, callback| {
            let message = send_message(env, node)?;
            let signature = jni_sig!("([B)Ljava/lang/Object;");
            let arguments = [(&message).into()];
            let node = env.call_method(callback, jni_str!("decodeNode"), signature, &arguments)?;
            Ok(env.new_global_ref(node.l()?)?)
        })
    }

    /// Asks the op what a node's outputs will be.
    fn describe(&self, node: &JObject) -> Result<Vec<CustomOutput>> {
        let answer = self.with_callback(|env, callback| {
            let signature = jni_sig!("(Ljava/lang/Object;)[B");
            let message =
                env.call_method(callback, jni_str!("describe"), signature, &[node.into()])?;
            receive_message(env, message.l()?)
        })?;
        match answer {
            CustomOpSpecs::Specs(specs) => Ok(specs.into_iter().map(CustomOutput::from).collect()),
            CustomOpSpecs::Failure(reason) => Err(error!(Internal, "{reason}")),
        }
    }

    /// Has the op compute a node's outputs.
    fn run(&self, node: &JObject, tensors: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let answer = self.with_callback(|env, callback| {
            let inputs = send_message(env, CustomOpInputs { tensors })?;
            let signature = jni_sig!(
                "(Ljava/lang/Object;[B)Ldev/tenon/internal/bridge/CustomOpCallback$Reply;"
            );
            let arguments = [node.into(), (&inputs).into()];
            let reply = env.call_method(callback, jni_str!("execute"), signature, &arguments)?;
            take_reply(env, &reply.l()?)
        })?;
        match answer {
            CustomOpOutputs::Tensors(outputs) => {
                outputs.into_iter().map(|output| engine().on_host(output)).collect()
            }
            CustomOpOutputs::Failure(reason) => Err(error!(Internal, "{reason}")),
        }
    }

    fn with_callback<T>(
        &self,
        work: impl FnOnce(&mut Env, &JObject) -> EdgeResult<T>,
    ) -> Result<T> {
        let result = with_java(|env| {
            let callback = self.callback.upgrade_local(env)?;
            work(env, &callback.ok_or_else(handles::closed::<Session>)?)
        });
        Ok(result?)
    }
}

/// Decodes a `CustomOpCallback.Reply`, and then closes it. It keeps its tensors open until then.
fn take_reply(env: &mut Env, reply: &JObject) -> EdgeResult<CustomOpOutputs> {
    let message = env.call_method(reply, jni_str!("message"), jni_sig!("()[B"), &[])?.l()?;
    let decoded = receive_message(env, message);

    env.call_method(reply, jni_str!("close"), jni_sig!("()V"), &[])?;
    decoded
}
