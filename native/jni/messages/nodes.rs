//! Converts nodes, their attributes and their outputs between the engine's types and the messages
//! that cross JNI, which are generated from `bridge.schema`.

use tenon_engine::{
    Attr, CustomNode, CustomOutput, DType, DeviceFields, Engine, InputSpec, Node, NodeSpec, Result,
    Shape,
};

use super::{
    AttrValue, CustomOpNode, DeviceOverrides, NamedAttr, NewNode, NodeDescription, NodeInput,
    TensorInfo,
};

impl NewNode {
    /// Converts the message. The engine is needed to copy tensor attributes that are on a GPU to
    /// the host.
    pub fn into_spec(self, engine: &Engine) -> Result<NodeSpec> {
        Ok(NodeSpec {
            needs_allowed_types: false,
            name: self.name,
            op: self.op,
            device: self.device,
            inputs: self.inputs.into_iter().map(InputSpec::from).collect(),
            control_inputs: self.control_inputs,
            attrs: NamedAttr::into_attrs(self.attrs, engine)?,
        })
    }
}

impl NamedAttr {
    pub(super) fn into_attrs(all: Vec<Self>, engine: &Engine) -> Result<Vec<(String, Attr)>> {
        all.into_iter().map(|Self { name, value }| Ok((name, value.into_attr(engine)?))).collect()
    }
}

impl From<NodeInput> for InputSpec {
    fn from(input: NodeInput) -> Self {
        match input {
            NodeInput::Single(output) => Self::Single(output),
            NodeInput::List(outputs) => Self::List(outputs),
        }
    }
}

impl AttrValue {
    fn into_attr(self, engine: &Engine) -> Result<Attr> {
        Ok(match self {
            Self::Integer(value) => Attr::Int(value),
            Self::Real(value) => Attr::Float(value),
            Self::Flag(value) => Attr::Bool(value),
            Self::Text(bytes) => Attr::String(bytes),
            Self::DataType(data_type) => Attr::Type(data_type),
            Self::Shape(shape) => Attr::Shape(shape),
            Self::Tensor(tensor) => Attr::Tensor(Box::new(engine.on_host(tensor)?.into())),
            Self::List(values) => {
                let attrs = values.into_iter().map(|value| value.into_attr(engine));
                Attr::List(attrs.collect::<Result<_>>()?)
            }
        })
    }
}

impl TryFrom<&Attr> for AttrValue {
    type Error = tenon_engine::Error;

    fn try_from(attr: &Attr) -> Result<Self> {
        Ok(match attr {
            Attr::Int(value) => Self::Integer(*value),
            Attr::Float(value) => Self::Real(*value),
            Attr::Bool(value) => Self::Flag(*value),
            Attr::String(bytes) => Self::Text(bytes.clone()),
            Attr::Function(function) => Self::Text(function.name.clone().into_bytes()),
            Attr::Placeholder(name) => Self::Text(name.clone().into_bytes()),
            Attr::Type(data_type) => Self::DataType(*data_type),
            Attr::Shape(shape) => Self::Shape(shape.clone()),
            Attr::Tensor(literal) => Self::Tensor(literal.tensor()?),
            Attr::List(attrs) => {
                Self::List(attrs.iter().map(Self::try_from).collect::<Result<_>>()?)
            }
            Attr::None => Self::List(Vec::new()),
        })
    }
}

impl From<&Node> for NodeDescription {
    fn from(node: &Node) -> Self {
        Self {
            name: node.name().to_owned(),
            op: node.op().to_owned(),
            device: node.device().to_owned(),
            inputs: node.inputs().to_vec(),
            control_inputs: node.control_inputs().to_vec(),
            output_types: node.output_types().to_vec(),
        }
    }
}

impl TryFrom<CustomNode<'_>> for CustomOpNode {
    type Error = tenon_engine::Error;

    fn try_from(node: CustomNode) -> Result<Self> {
        let mut attrs = Vec::new();
        for (name, attr) in node.attrs {
            attrs.push(NamedAttr { name: name.to_owned(), value: attr.try_into()? });
        }
        let inputs =
            node.inputs.into_iter().map(|fact| TensorInfo::unnamed(fact.dtype, fact.shape));
        Ok(Self {
            name: node.name.to_owned(),
            op: node.op.to_owned(),
            attrs,
            inputs: inputs.collect(),
            outputs: node.outputs.into_iter().map(TensorInfo::from).collect(),
        })
    }
}

impl TensorInfo {
    pub(super) fn unnamed(dtype: DType, shape: Shape) -> Self {
        Self { name: String::new(), data_type: dtype.into(), shape }
    }
}

impl From<CustomOutput> for TensorInfo {
    fn from(output: CustomOutput) -> Self {
        Self { name: output.name, data_type: output.data_type, shape: output.shape }
    }
}

impl From<TensorInfo> for CustomOutput {
    fn from(info: TensorInfo) -> Self {
        Self { name: info.name, data_type: info.data_type, shape: info.shape }
    }
}

impl From<DeviceOverrides> for DeviceFields {
    fn from(overrides: DeviceOverrides) -> Self {
        Self { clear: overrides.clear, default: overrides.default_device }
    }
}
