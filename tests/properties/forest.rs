//! Loads and runs a decision forest whose files may be damaged. The fuzzers use this too.

use std::path::Path;

use tenon_engine::{
    Graph, ImportOptions, PathFeed, Request, Result, RunOptions, Session, Tensor, Text,
};

use super::hostile::{tight_setup, tolerate};

const INPUTS: [(&str, &str); 6] = [
    ("numbers", "FLOAT"),
    ("booleans", "FLOAT"),
    ("categories", "INT32"),
    ("items", "INT32"),
    ("item_splits", "INT64"),
    ("set_splits", "INT64"),
];

/// The numbers of numerical, boolean, categorical and set features that the fixtures' forests have.
const FEATURE_COUNTS: [[usize; 4]; 5] =
    [[3, 1, 3, 1], [3, 1, 3, 0], [1, 0, 1, 0], [3, 0, 0, 0], [0, 1, 1, 1]];

const EXAMPLES: usize = 5;

/// A graph whose node `load` reads a forest from the folder that `path` is fed. `leaves` runs it,
/// and so do `predict_1`, `predict_2` and `predict_4`, for so many outputs.
pub fn forest_graph(prefix: &str) -> Graph {
    let placeholder = |(name, dtype): (&str, &str)| {
        format!(
            r#"node {{ name: "{name}" op: "Placeholder"
              attr {{ key: "dtype" value {{ type: DT_{dtype} }} }} }}"#
        )
    };
    let mut text: String =
        INPUTS.into_iter().chain([("path", "STRING")]).map(placeholder).collect();
    let inputs = INPUTS.map(|(name, _)| name);
    text += &format!(
        r#"node {{ name: "forest" op: "SimpleMLCreateModelResource" }}
        node {{ name: "load" op: "SimpleMLLoadModelFromPathWithHandle" input: ["forest", "path"]
          attr {{ key: "file_prefix" value {{ s: "{prefix}" }} }} }}
        node {{ name: "leaves" op: "SimpleMLInferenceLeafIndexOpWithHandle"
          input: {inputs:?} input: "forest" }}"#
    );
    for width in [1, 2, 4] {
        text += &format!(
            r#"node {{ name: "predict_{width}" op: "SimpleMLInferenceOpWithHandle"
              input: {inputs:?} input: "forest"
              attr {{ key: "dense_output_dim" value {{ i: {width} }} }} }}"#
        );
    }
    let graph = Graph::new();
    graph.import(text.into(), &ImportOptions::default()).unwrap();
    graph
}

/// Runs the node `load` of a [`forest_graph`], and feeds it the folder as a path or only as text.
pub fn load(session: &Session, folder: &Path, is_path: bool) -> Result<()> {
    let graph = session.graph();
    let feeds = [Tensor::scalar(Text::from(folder.to_str().unwrap()))];
    let request = Request {
        feeds: vec![graph.find_output("path")?],
        targets: vec![graph.find("load")?],
        ..Request::default()
    };
    let paths = if is_path { PathFeed::all(&feeds) } else { Vec::new() };
    let options = RunOptions { paths: &paths, ..RunOptions::default() };
    session.run(&session.call(request), &feeds, options).map(drop)
}

/// Fetches an output of a [`forest_graph`], for a few examples with so many features of each type.
pub fn fetch(session: &Session, output: &str, feature_counts: [usize; 4]) -> Result<Tensor> {
    let [numbers, booleans, categories, sets] = feature_counts;
    let floats = |width| {
        let values = [0.0, 1.0, f32::NAN, 50.0, -0.5].into_iter().cycle().take(EXAMPLES * width);
        Tensor::new(&[EXAMPLES, width], &Vec::from_iter(values))
    };
    let ints = |count| Vec::from_iter([1, -1, 3, 0, 1000, 7, 2].into_iter().cycle().take(count));
    let splits = |count: usize, step: usize| {
        Tensor::new(&[count + 1], &Vec::from_iter((0..=count).map(|at| (at * step) as i64)))
    };
    let set_count = EXAMPLES * sets;
    let feeds = [
        floats(numbers)?,
        floats(booleans)?,
        Tensor::new::<i32>(&[EXAMPLES, categories], &ints(EXAMPLES * categories))?,
        Tensor::new::<i32>(&[2 * set_count], &ints(2 * set_count))?,
        splits(set_count, 2)?,
        splits(EXAMPLES, sets)?,
    ];

    let graph = session.graph();
    let request = Request {
        feeds: INPUTS.iter().map(|(name, _)| graph.find_output(name)).collect::<Result<_>>()?,
        fetches: vec![graph.find_output(output)?],
        ..Request::default()
    };
    Ok(session.run(&session.call(request), &feeds, RunOptions::default())?.remove(0))
}

/// Loads a forest in a session with little memory, tries inputs of several shapes on it, and says
/// how many runs have succeeded. It panics on an internal error.
pub fn load_and_run(folder: &Path, prefix: &str) -> Result<usize> {
    let session = tight_setup("none").session(&forest_graph(prefix));
    let loaded = load(&session, folder, true);
    tolerate(loaded.clone());
    loaded?;

    let run = |output, counts| tolerate(fetch(&session, output, counts)).is_some();
    let fitting = FEATURE_COUNTS.into_iter().find(|&counts| run("leaves", counts));
    let outputs = ["predict_1", "predict_2", "predict_4"].into_iter();
    Ok(fitting.map_or(0, |counts| 1 + outputs.filter(|output| run(output, counts)).count()))
}
