//! Generated from YDF 0.17.0 by scripts/generate_forest_messages.py. Do not edit.

#[allow(dead_code)]
pub mod task {
    pub const UNDEFINED: i32 = 0;
    pub const CLASSIFICATION: i32 = 1;
    pub const REGRESSION: i32 = 2;
    pub const RANKING: i32 = 3;
    pub const CATEGORICAL_UPLIFT: i32 = 4;
    pub const NUMERICAL_UPLIFT: i32 = 5;
    pub const ANOMALY_DETECTION: i32 = 6;
    pub const SURVIVAL_ANALYSIS: i32 = 7;
}

#[allow(dead_code)]
pub mod loss {
    pub const DEFAULT: i32 = 0;
    pub const BINOMIAL_LOG_LIKELIHOOD: i32 = 1;
    pub const SQUARED_ERROR: i32 = 2;
    pub const MULTINOMIAL_LOG_LIKELIHOOD: i32 = 3;
    pub const LAMBDA_MART_NDCG5: i32 = 4;
    pub const XE_NDCG_MART: i32 = 5;
    pub const BINARY_FOCAL_LOSS: i32 = 6;
    pub const POISSON: i32 = 7;
    pub const MEAN_AVERAGE_ERROR: i32 = 8;
    pub const LAMBDA_MART_NDCG: i32 = 9;
    pub const COX_PROPORTIONAL_HAZARD: i32 = 10;
}

#[allow(dead_code)]
pub mod column_type {
    pub const UNKNOWN: i32 = 0;
    pub const NUMERICAL: i32 = 1;
    pub const NUMERICAL_SET: i32 = 2;
    pub const NUMERICAL_LIST: i32 = 3;
    pub const CATEGORICAL: i32 = 4;
    pub const CATEGORICAL_SET: i32 = 5;
    pub const CATEGORICAL_LIST: i32 = 6;
    pub const BOOLEAN: i32 = 7;
    pub const STRING: i32 = 8;
    pub const DISCRETIZED_NUMERICAL: i32 = 9;
    pub const HASH: i32 = 10;
    pub const NUMERICAL_VECTOR_SEQUENCE: i32 = 11;
}

#[derive(prost::Message)]
pub struct Header {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(int32, tag = "2")]
    pub task: i32,
    #[prost(int32, tag = "3")]
    pub label_col_idx: i32,
    #[prost(int32, repeated, tag = "5")]
    pub input_features: Vec<i32>,
    #[prost(bool, default = "true", tag = "8")]
    pub classification_outputs_probabilities: bool,
}

#[derive(prost::Message)]
pub struct BoostedHeader {
    #[prost(int32, tag = "1")]
    pub num_node_shards: i32,
    #[prost(int64, tag = "2")]
    pub num_trees: i64,
    #[prost(bytes = "vec", tag = "7")]
    pub node_format: Vec<u8>,
    #[prost(int32, tag = "3")]
    pub loss: i32,
    #[prost(float, repeated, tag = "4")]
    pub initial_predictions: Vec<f32>,
    #[prost(int32, default = "1", tag = "5")]
    pub num_trees_per_iter: i32,
    #[prost(bool, tag = "9")]
    pub output_logits: bool,
}

#[derive(prost::Message)]
pub struct RandomHeader {
    #[prost(int32, tag = "1")]
    pub num_node_shards: i32,
    #[prost(int64, tag = "2")]
    pub num_trees: i64,
    #[prost(bytes = "vec", tag = "7")]
    pub node_format: Vec<u8>,
    #[prost(bool, default = "true", tag = "3")]
    pub winner_take_all_inference: bool,
}

#[derive(prost::Message)]
pub struct IsolationHeader {
    #[prost(int32, tag = "1")]
    pub num_node_shards: i32,
    #[prost(int64, tag = "2")]
    pub num_trees: i64,
    #[prost(bytes = "vec", tag = "3")]
    pub node_format: Vec<u8>,
    #[prost(int64, tag = "4")]
    pub num_examples_per_trees: i64,
}

#[derive(prost::Message)]
pub struct DataSpec {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub columns: Vec<Vec<u8>>,
}

#[derive(prost::Message)]
pub struct Column {
    #[prost(int32, tag = "1")]
    pub r#type: i32,
    #[prost(bytes = "vec", tag = "2")]
    pub name: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub numerical: Option<NumericalSpec>,
    #[prost(message, optional, tag = "6")]
    pub categorical: Option<CategoricalSpec>,
    #[prost(message, optional, tag = "8")]
    pub discretized_numerical: Option<DiscretizedSpec>,
    #[prost(message, optional, tag = "9")]
    pub boolean: Option<BooleanSpec>,
}

#[derive(prost::Message)]
pub struct NumericalSpec {
    #[prost(double, tag = "1")]
    pub mean: f64,
}

#[derive(prost::Message)]
pub struct DiscretizedSpec {
    #[prost(float, repeated, tag = "1")]
    pub boundaries: Vec<f32>,
}

#[derive(prost::Message)]
pub struct BooleanSpec {
    #[prost(int64, tag = "1")]
    pub count_true: i64,
    #[prost(int64, tag = "2")]
    pub count_false: i64,
}

#[derive(prost::Message)]
pub struct CategoricalSpec {
    #[prost(int64, tag = "1")]
    pub most_frequent_value: i64,
    #[prost(int64, tag = "2")]
    pub number_of_unique_values: i64,
    #[prost(bool, tag = "5")]
    pub is_already_integerized: bool,
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub items: Vec<Vec<u8>>,
}

#[derive(prost::Message)]
pub struct Item {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    pub value: Option<VocabValue>,
}

#[derive(prost::Message)]
pub struct VocabValue {
    #[prost(int64, tag = "1")]
    pub index: i64,
}

#[derive(prost::Message)]
pub struct Node {
    #[prost(message, optional, tag = "1")]
    pub classifier: Option<Classifier>,
    #[prost(message, optional, tag = "2")]
    pub regressor: Option<Regressor>,
    #[prost(message, optional, tag = "5")]
    pub uplift: Option<Uplift>,
    #[prost(message, optional, tag = "6")]
    pub anomaly_detection: Option<Anomaly>,
    #[prost(message, optional, tag = "3")]
    pub condition: Option<NodeCondition>,
}

#[derive(prost::Message)]
pub struct Classifier {
    #[prost(int32, tag = "1")]
    pub top_value: i32,
    #[prost(message, optional, tag = "2")]
    pub distribution: Option<Distribution>,
}

#[derive(prost::Message)]
pub struct Distribution {
    #[prost(double, repeated, tag = "1")]
    pub counts: Vec<f64>,
    #[prost(double, tag = "2")]
    pub sum: f64,
}

#[derive(prost::Message)]
pub struct Regressor {
    #[prost(float, tag = "1")]
    pub top_value: f32,
}

#[derive(prost::Message)]
pub struct Uplift {
    #[prost(float, repeated, tag = "4")]
    pub treatment_effect: Vec<f32>,
}

#[derive(prost::Message)]
pub struct Anomaly {
    #[prost(int64, tag = "1")]
    pub num_examples_without_weight: i64,
}

#[derive(prost::Message)]
pub struct NodeCondition {
    #[prost(bool, tag = "1")]
    pub na_value: bool,
    #[prost(int32, tag = "2")]
    pub attribute: i32,
    #[prost(message, optional, tag = "3")]
    pub condition: Option<Condition>,
}

#[derive(prost::Message)]
pub struct Condition {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub na_condition: Option<Vec<u8>>,
    #[prost(message, optional, tag = "2")]
    pub higher_condition: Option<Higher>,
    #[prost(bytes = "vec", optional, tag = "3")]
    pub true_value_condition: Option<Vec<u8>>,
    #[prost(message, optional, tag = "4")]
    pub contains_condition: Option<ContainsVector>,
    #[prost(message, optional, tag = "5")]
    pub contains_bitmap_condition: Option<ContainsBitmap>,
    #[prost(message, optional, tag = "6")]
    pub discretized_higher_condition: Option<DiscretizedHigher>,
    #[prost(message, optional, tag = "7")]
    pub oblique_condition: Option<Oblique>,
}

#[derive(prost::Message)]
pub struct Higher {
    #[prost(float, tag = "1")]
    pub threshold: f32,
}

#[derive(prost::Message)]
pub struct DiscretizedHigher {
    #[prost(int32, tag = "1")]
    pub threshold: i32,
}

#[derive(prost::Message)]
pub struct ContainsVector {
    #[prost(int32, repeated, tag = "1")]
    pub elements: Vec<i32>,
}

#[derive(prost::Message)]
pub struct ContainsBitmap {
    #[prost(bytes = "vec", tag = "1")]
    pub elements_bitmap: Vec<u8>,
}

#[derive(prost::Message)]
pub struct Oblique {
    #[prost(int32, repeated, tag = "1")]
    pub attributes: Vec<i32>,
    #[prost(float, repeated, tag = "2")]
    pub weights: Vec<f32>,
    #[prost(float, tag = "3")]
    pub threshold: f32,
    #[prost(float, repeated, tag = "4")]
    pub na_replacements: Vec<f32>,
}
