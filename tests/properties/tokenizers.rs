//! Runs the recorded cases of tokenizers with other bytes in place of their serialized models.
//! The fuzzers use this too.

use std::sync::LazyLock;

use prost::Message;
use tenon_engine::Tensor;
use tenon_engine::proto::{AttrValue, GraphDef};

use super::hostile::{CASES, run_steps};
use crate::support::Step;

/// What the cases call a model that they feed.
const MODEL_FEED: &str = "tokenizer_model:0";

/// Each case that declares a SentencePiece model, or feeds the model of a fast tokenizer.
pub static TOKENIZERS: LazyLock<Vec<Tokenizer>> = LazyLock::new(|| {
    CASES.iter().filter_map(|(graph, steps)| Tokenizer::of(graph, steps)).collect()
});

pub struct Tokenizer {
    graph: GraphDef,
    steps: Vec<Step>,
    /// The model as it was recorded.
    pub model: Vec<u8>,
}

impl Tokenizer {
    fn of(graph: &[u8], steps: &[Step]) -> Option<Self> {
        let mut graph = GraphDef::decode(graph).ok()?;
        let mut steps = steps.to_vec();
        let declared = model_attr(&mut graph).and_then(|attr| attr.s.clone());
        let model = declared.or_else(|| Some(model_feed(steps.first_mut()?)?.bytes().to_vec()))?;
        // A case that is about a refusal may have no model to damage.
        (!model.is_empty()).then_some(Self { graph, steps, model })
    }

    /// Does the case's runs with another model. They must end in results or in errors that are not
    /// internal.
    pub fn run_with(&self, model: &[u8]) {
        let mut graph = self.graph.clone();
        if let Some(attr) = model_attr(&mut graph) {
            attr.s = Some(model.to_vec());
        }
        let mut steps = self.steps.clone();
        for feed in steps.iter_mut().filter_map(model_feed) {
            *feed = Tensor::new(&[model.len()], model).unwrap();
        }
        run_steps(graph.encode_to_vec(), &steps, "none");
    }
}

fn model_attr(graph: &mut GraphDef) -> Option<&mut AttrValue> {
    let node = graph.node.iter_mut().find(|node| node.op == "SentencepieceOp")?;
    node.attr.iter_mut().find(|attr| attr.key == "model")?.value.as_mut()
}

fn model_feed(step: &mut Step) -> Option<&mut Tensor> {
    step.feeds.iter_mut().find(|(name, _)| name == MODEL_FEED).map(|(_, feed)| feed)
}
