//! Kernels for rare ops and for data that is not numbers: text, images, tables, sparse tensors.
//!
//! They run on the host, and know plain tensors and their own settings, never a model's nodes. A
//! frontend reads a node's attributes into a kernel's fields, and makes an op of it with [`op`].
//!
//! | A kernel that | implements |
//! |---|---|
//! | has one output, whose shape follows from the shapes and parameters of its inputs | [`FillKernel`] |
//! | has several outputs, sizes that only the computation finds, or effects | [`HostKernel`] |
//!
//! | Module | Its kernels |
//! |---|---|
//! | [`audio`] | spectrograms, and the matrices of mel-frequency cepstral coefficients |
//! | [`broadcasting`] | the shape that two shapes broadcast to, and comparisons of shapes that do not |
//! | [`clock`] | the time of day |
//! | [`codecs`] | JPEG, PNG, GIF, WebP, BMP and WAV files |
//! | [`cross`] | feature crosses of sparse, ragged and dense columns |
//! | [`ctc`] | the decoders and the loss of connectionist temporal classification |
//! | [`dataset`] | datasets in memory, and their iterators |
//! | [`debug`] | assertions, checks for NaN, and printing |
//! | [`diagonal`] | diagonals and bands of matrices |
//! | [`example`] | parsing `Example` and `SequenceExample` records |
//! | [`files`] | reading and writing files and checkpoints, where the program allows it |
//! | [`forest`] | decision forests, as YDF and TF-DF write them |
//! | [`fourier`] | Fourier transforms |
//! | [`gradient`] | the axes, offsets and tables that gradients derive from shapes |
//! | [`histogram`] | counts of values in bins |
//! | [`image`] | resizing, crops, projective transforms, colour, patches, dilation, regions, drawing and non-maximum suppression |
//! | [`index`] | gathers, scatters, slice updates and permutations |
//! | [`list`] | lists of tensors, and optionals |
//! | [`lookup`] | lookup tables, and vocabulary files |
//! | [`math`] | rare functions of one element, and cumulative log-sum-exp |
//! | [`quantized`] | the rounding in TensorFlow 1's quantised graphs |
//! | [`queue`] | first-in, first-out queues |
//! | [`ragged`] | ragged tensors |
//! | [`random`] | random numbers, which with a seed are TensorFlow's |
//! | [`search`] | top k, binary search and distinct values |
//! | [`segment`] | reductions and partitions of slices by their ids |
//! | [`serialized`] | tensors to and from strings |
//! | [`sparse`] | sparse tensors, and sets |
//! | [`special`] | Bessel functions, incomplete gamma and beta functions, and their like |
//! | [`subword`] | tokenizers that carry a model: SentencePiece, fast WordPiece, phrases |
//! | [`tagging`] | tags, spans and trees from the scores of a language model |
//! | [`text`] | splitting, joining, hashing, formatting and parsing strings; Unicode; regular expressions |
//! | [`variables`] | the checks that updates of variables make |
//! | [`words`] | WordPiece, and tokenizers that split at whitespace, scripts, patterns or sentences |
//!
//! | Module | What kernels share |
//! |---|---|
//! | [`components`] | the types and shapes of a tuple of tensors |
//! | [`elements`] | making tensors, and moving elements of any type between them |
//! | [`hash`] | TensorFlow's hashes of strings |
//! | [`integers`] | reading and checking sizes and indices |
//! | [`parallel`] | sharing the items of a batch among the session's threads |
//! | [`reduction`] | the shape that is left by a reduction over some axes |
//! | [`tokens`] | running a tokenizer over a batch, and making tensors of its tokens |
//! | [`unicode`] | normalisation, case folding and properties of characters |
//!
//! # Adding a kernel
//!
//! 1. Add a struct to the module of its job, with a public field for each setting. Its doc comment
//!    says what it computes, and lists its inputs and outputs in order. [`math::SpecialFunction`]
//!    is the simplest [`FillKernel`], and [`search::Difference`] the simplest [`HostKernel`].
//! 2. Check shapes in the shape rule, and values where they are used. No input that a model can
//!    supply may cause a panic. The number, types and ranks of the inputs that the doc comment
//!    states are the frontend's to ensure, usually in the lowering rule of the op.
//!    Allocate what a model can make large through `Tensor::zeros` or [`elements::room`].
//! 3. Keep the library small. Move elements with [`elements::Copier`], which serves all types, and
//!    compile arithmetic for a few wide types only, to which the frontend casts.
//! 4. Give it a rule in the frontend, which reads the node's attributes into the fields.

#![forbid(unsafe_code)]

pub mod audio;
pub mod broadcasting;
pub mod clock;
pub mod codecs;
mod combine;
pub mod components;
pub mod cross;
pub mod ctc;
pub mod dataset;
pub mod debug;
pub mod diagonal;
pub mod elements;
pub mod example;
pub mod files;
pub mod forest;
pub mod fourier;
pub mod gradient;
pub mod hash;
pub mod histogram;
pub mod image;
pub mod index;
mod inputs;
pub mod integers;
mod kernel;
pub mod list;
pub mod lookup;
pub mod math;
pub mod parallel;
pub mod quantized;
pub mod queue;
pub mod ragged;
pub mod random;
pub mod reduction;
pub mod search;
pub mod segment;
#[path = "generated/sentencepiece.rs"]
mod sentencepiece_proto;
pub mod serialized;
pub mod sparse;
pub mod special;
pub mod subword;
pub mod tagging;
#[cfg(test)]
mod testing;
pub mod text;
pub mod tokens;
pub mod unicode;
pub mod variables;
pub mod words;

pub use kernel::{FillKernel, Filling, HostKernel, op};
