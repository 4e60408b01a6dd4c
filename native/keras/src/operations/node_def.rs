//! `TensorFlowOpLayer`, which holds one of TensorFlow's nodes in protobuf's JSON form.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tenon_core::{DType, Dim, Result, Shape, ensure, error, limit};
use tenon_tensorflow::Attr;

use crate::config::{FromJson, Json, brief};
use crate::layer::{Forward, Setup, Value};
use crate::literal::{literal, natural_type};

/// The ops that such a layer may hold. They only compute: none has state, calls a function or
/// touches a file.
const PURE_OPS: &str = "Abs Acos Acosh Add AddN AddV2 AdjustContrastv2 AdjustHue AdjustSaturation \
    All Angle Any ArgMax ArgMin AsString Asin Asinh Atan Atan2 Atanh AudioSpectrogram AvgPool \
    AvgPool3D BatchMatMul BatchMatMulV2 BatchToSpaceND BiasAdd Bitcast BitwiseAnd BitwiseOr \
    BitwiseXor BroadcastTo Bucketize Cast Ceil ClipByValue CombinedNonMaxSuppression Complex \
    ComplexAbs ConcatV2 Conj Conv2D Conv2DBackpropInput Conv3D Cos Cosh CropAndResize Cumprod \
    Cumsum DepthToSpace DepthwiseConv2dNative Diag DiagPart Div DivNoNan Einsum Elu EnsureShape \
    Equal Erf Erfc Exp ExpandDims Expm1 ExtractImagePatches FFT FFT2D FakeQuantWithMinMaxArgs \
    FakeQuantWithMinMaxVars Fill Floor FloorDiv FloorMod FusedBatchNorm FusedBatchNormV3 GatherNd \
    GatherV2 Greater GreaterEqual HSVToRGB IFFT IFFT2D IRFFT Identity IdentityN Imag InTopKV2 \
    Invert IsFinite IsInf IsNan L2Loss LRN LeakyRelu LeftShift Less LessEqual Lgamma LinSpace Log \
    Log1p LogSoftmax LogicalAnd LogicalNot LogicalOr MatMul MatrixBandPart MatrixDiag \
    MatrixDiagPart MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3 Max MaxPool MaxPool3D \
    MaxPoolWithArgmax Maximum Mean Mfcc Min Minimum MirrorPad Mod Mul MulNoNan Neg \
    NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 NotEqual OneHot OnesLike Pack Pad \
    PadV2 Pow Prod RFFT RFFT2D RGBToHSV Range Rank Real RealDiv Reciprocal Relu Relu6 Reshape \
    ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ReverseSequence ReverseV2 \
    RightShift Rint Roll Round Rsqrt ScaleAndTranslate ScatterNd SegmentMax SegmentMean SegmentSum \
    Select SelectV2 Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax \
    SoftmaxCrossEntropyWithLogits Softplus Softsign SpaceToBatchND SpaceToDepth \
    SparseSoftmaxCrossEntropyWithLogits Split SplitV Sqrt Square SquaredDifference Squeeze \
    StaticRegexReplace StopGradient StridedSlice StringJoin StringLower StringToHashBucketFast \
    StringToNumber Sub Sum Tan Tanh TensorScatterAdd TensorScatterUpdate Tile TopKV2 Transpose \
    TruncateDiv TruncateMod Unpack UnsortedSegmentMax UnsortedSegmentSum Where Xdivy Xlogy \
    ZerosLike";

pub fn op_layer(setup: &Setup) -> Result<Forward> {
    setup.keep_batch_size();
    let node = setup.json("node_def");
    let op = PURE_OPS.split_whitespace().find(|op| node["op"] == *op);
    let op = op.ok_or_else(|| error!(Unimplemented, "the op {} is not supported", node["op"]))?;

    // An attribute with an underscore is a note of TensorFlow's to itself.
    let written = node["attr"].as_object().into_iter().flatten();
    let mut attrs = Vec::new();
    for (name, json) in written.filter(|(name, _)| !name.starts_with('_')) {
        let unsupported = || error!(Unimplemented, "{name}={} is not supported", brief(json));
        attrs.push((name.clone(), read_attr(json).ok_or_else(unsupported)?));
    }
    let stated_type = read_type(&node["attr"]["T"]["type"]);

    let mut constants = Vec::new();
    for (position, json) in setup.json("constants").as_object().into_iter().flatten() {
        let position: usize = position.parse().map_err(|_| setup.unsupported("constants"))?;
        constants.push((position, json.clone()));
    }
    constants.sort_by_key(|&(position, _)| position);

    let forward = Forward::general(move |call| {
        let mut inputs = Vec::from_iter(call.inputs()?.iter().map(|input| input.tensor));
        for (position, json) in &constants {
            ensure!(*position <= inputs.len(), "its node has no input {position}");
            let dtype = constant_type(json, stated_type);
            inputs.insert(*position, literal(call.builder(), json, dtype)?);
        }
        let attrs = Vec::from_iter(attrs.iter().map(|(name, attr)| (name.as_str(), attr.clone())));
        Ok(call.builder().op(op, &inputs, &attrs).outputs().into_iter().map(Value::from).collect())
    });
    Ok(forward.without_autocast())
}

/// JSON has lost the width of a float, which is then that of the node's attribute `T`.
fn constant_type(json: &Json, stated: Option<DType>) -> DType {
    let natural = natural_type(json);
    stated.filter(|stated| stated.is_float() && natural.is_float()).unwrap_or(natural)
}

/// An attribute is an object with one field, whose name tells its kind.
fn read_attr(json: &Json) -> Option<Attr> {
    let (kind, value) = json.as_object()?.iter().next()?;
    if kind != "list" {
        return read_value(kind, value);
    }
    let Some((kind, values)) = value.as_object()?.iter().next() else {
        return Some(Attr::List(Vec::new()));
    };
    values.as_array()?.iter().map(|value| read_value(kind, value)).collect()
}

fn read_value(kind: &str, value: &Json) -> Option<Attr> {
    Some(match kind {
        "b" => value.as_bool()?.into(),
        "f" => (f64::from_json(value)? as f32).into(),
        "i" => read_int(value)?.into(),
        "s" => Attr::String(STANDARD.decode(value.as_str()?).ok()?),
        "type" => read_type(value)?.into(),
        "shape" if value["unknownRank"] == true => Shape::UNKNOWN.into(),
        "shape" => {
            let dims = value["dim"].as_array().map_or(&[][..], Vec::as_slice);
            limit::RANK.check(dims.len(), "a shape has too many axes").ok()?;
            let dim = |dim: &Json| match read_int(&dim["size"]).unwrap_or(0) {
                size @ 0.. => Dim::constant(size),
                _ => Dim::UNKNOWN,
            };
            Attr::Shape(dims.iter().map(dim).collect())
        }
        _ => return None,
    })
}

/// Protobuf writes a 64-bit integer as a string.
fn read_int(value: &Json) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Reads a name such as `DT_FLOAT`.
fn read_type(value: &Json) -> Option<DType> {
    DType::from_json(&value.as_str()?.strip_prefix("DT_")?.to_ascii_lowercase().into())
}
