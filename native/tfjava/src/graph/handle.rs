//! `TF_Graph`, and the addresses of its operations.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tenon_engine::{Endpoint, Graph, Node, Result, ensure, error, lock};

use super::readers::Readers;
use crate::javacpp::{Held, Memory, Port, Ptr, Table, java_classes};
use crate::process::engine;

/// The ids of graphs lie so far apart. Those in between are the addresses of their operations.
const ADDRESSES_PER_GRAPH: u64 = 1 << 32;

/// A graph as Java holds it.
#[derive(Default)]
pub struct GraphHandle {
    /// Loading a model replaces it.
    graph: Mutex<Graph>,
    readers: Mutex<Readers>,
    /// Whether some of its nodes or functions were not built by the program, but came as data.
    has_imports: AtomicBool,
}

/// A `TF_Operation`, which exists only as an address: its graph's, plus one, plus its node's id.
pub struct Operation;

/// The kinds of [`Port`].
#[derive(Clone, Copy)]
pub struct Output;
#[derive(Clone, Copy)]
pub struct Input;

java_classes! {
    GraphHandle => "TF_Graph",
    Operation => "TF_Operation",
    Port<Output> => "TF_Output",
    Port<Input> => "TF_Input",
}

impl Held for GraphHandle {
    fn table() -> &'static Table<Self> {
        static TABLE: Table<GraphHandle> = Table::new(ADDRESSES_PER_GRAPH);
        &TABLE
    }
}

impl GraphHandle {
    pub fn create() -> Result<Ptr<Self>> {
        // The engine's start sets the limits on graphs.
        engine()?;
        Ok(Ptr::new(Self::default()))
    }

    pub fn graph(&self) -> Graph {
        lock(&self.graph).clone()
    }

    /// Makes an empty graph the one that a model was loaded into.
    pub fn adopt(&self, loaded: Graph) -> Result<()> {
        let mut graph = lock(&self.graph);
        ensure!(graph.is_empty(), "a model must be loaded into an empty graph");
        self.note_import();
        *graph = loaded;
        Ok(())
    }

    pub fn note_import(&self) {
        self.has_imports.store(true, Ordering::SeqCst);
    }

    pub fn has_imports(&self) -> bool {
        self.has_imports.load(Ordering::SeqCst)
    }

    /// Asks which nodes read others.
    pub(super) fn with_readers<T>(&self, ask: impl FnOnce(&Readers) -> T) -> Result<T> {
        let mut readers = lock(&self.readers);
        readers.catch_up(&self.graph())?;
        Ok(ask(&readers))
    }

    /// Notes that the inputs of existing nodes may have changed.
    pub fn note_rewiring(&self) {
        *lock(&self.readers) = Readers::default();
    }
}

impl Ptr<GraphHandle> {
    pub fn operation(self, node: u32) -> Ptr<Operation> {
        Ptr::at(self.address + 1 + u64::from(node))
    }

    pub fn port<Kind>(self, Endpoint { node, index }: Endpoint) -> Port<Kind> {
        Port::new(self.operation(node).address, index as i32)
    }

    pub fn ports(self, outputs: &[Endpoint]) -> Vec<Port<Output>> {
        outputs.iter().map(|&output| self.port(output)).collect()
    }

    /// The id of an operation's node, which must be in this graph.
    pub fn node_id(self, operation: Ptr<Operation>) -> Result<u32> {
        ensure!(operation.address != 0, "an operation is null");
        ensure!(operation.graph().address == self.address, "an operation is from another graph");
        Ok(operation.node_id())
    }

    pub fn node_ids(self, operations: &Memory<Ptr<Operation>>, count: usize) -> Result<Vec<u32>> {
        operations.read(count)?.into_iter().map(|operation| self.node_id(operation)).collect()
    }

    /// The output that a port names, which must be in this graph.
    pub fn endpoint<Kind>(self, port: Port<Kind>) -> Result<Endpoint> {
        let negative = |_| error!(OutOfRange, "an operation has no output {}", port.index);
        let index = port.index.try_into().map_err(negative)?;
        Ok(Endpoint { node: self.node_id(Ptr::at(port.operation))?, index })
    }

    pub fn endpoints(self, ports: &Memory<Port<Output>>, count: usize) -> Result<Vec<Endpoint>> {
        ports.read(count)?.into_iter().map(|port| self.endpoint(port)).collect()
    }
}

impl Ptr<Operation> {
    pub fn graph(self) -> Ptr<GraphHandle> {
        Ptr::at(self.address - self.address % ADDRESSES_PER_GRAPH)
    }

    pub fn node_id(self) -> u32 {
        (self.address as u32).wrapping_sub(1)
    }

    /// Its node, unless its graph is closed.
    pub fn node(self) -> Result<Arc<Node>> {
        self.graph().get()?.graph().node(self.node_id())
    }
}
