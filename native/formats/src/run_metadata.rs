//! Writing a run's timings as a `RunMetadata`, which TensorFlow's timeline tools read.

use prost::Message;
use tenon_core::{Device, Shape};

use crate::DataType;
use crate::proto::{
    DeviceStepStats, NodeExecStats, NodeOutput, RunMetadata, StepStats, TensorDescription,
};

const NANOS_PER_MICRO: i64 = 1000;

/// One execution of one node.
#[derive(Clone, Debug)]
pub struct NodeExecution {
    /// The node's name.
    pub name: String,
    /// Its op.
    pub op: String,
    /// Where it ran. A GPU has the number that the graph knows it by.
    pub device: Device,
    /// When it began, in nanoseconds since 1970.
    pub start_nanos: i64,
    /// How long it took.
    pub nanos: i64,
    /// The type and the shape of each of its outputs.
    pub outputs: Vec<(DataType, Shape)>,
}

/// A serialized `RunMetadata`. It lists the devices in the order that they were first used.
pub fn run_metadata(executions: &[NodeExecution]) -> Vec<u8> {
    let mut dev_stats: Vec<DeviceStepStats> = Vec::new();
    for execution in executions {
        let device = device_name(execution.device);
        let stats = execution.to_proto();
        match dev_stats.iter_mut().find(|known| known.device == device) {
            Some(known) => known.node_stats.push(stats),
            None => dev_stats.push(DeviceStepStats { device, node_stats: vec![stats] }),
        }
    }
    RunMetadata { step_stats: Some(StepStats { dev_stats }) }.encode_to_vec()
}

impl NodeExecution {
    fn to_proto(&self) -> NodeExecStats {
        let mut outputs = Vec::new();
        for (slot, (data_type, shape)) in (0..).zip(&self.outputs) {
            let tensor = TensorDescription { dtype: data_type.0, shape: Some(shape.into()) };
            outputs.push(NodeOutput { slot, tensor_description: Some(tensor) });
        }
        // Tenon does not time a kernel apart from the work around it, so the `op_end` and `all_end`
        // times agree.
        NodeExecStats {
            node_name: self.name.clone(),
            timeline_label: format!("{} = {}()", self.name, self.op),
            output: outputs,
            all_start_micros: self.start_nanos / NANOS_PER_MICRO,
            op_end_rel_micros: self.nanos / NANOS_PER_MICRO,
            all_end_rel_micros: self.nanos / NANOS_PER_MICRO,
            all_start_nanos: self.start_nanos,
            op_end_rel_nanos: self.nanos,
            all_end_rel_nanos: self.nanos,
        }
    }
}

/// What TensorFlow calls a device of the local process.
pub fn device_name(device: Device) -> String {
    const LOCAL_TASK: &str = "/job:localhost/replica:0/task:0";
    match device {
        Device::Cpu => format!("{LOCAL_TASK}/device:CPU:0"),
        Device::Gpu(number) => format!("{LOCAL_TASK}/device:GPU:{number}"),
    }
}
