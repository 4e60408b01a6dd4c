//! Optimisers' steps. Each reads its variables, computes their new values and assigns them.
//!
//! A node's inputs are its variables, then its scalar settings, with the gradient somewhere among
//! those. A sparse step has the gradient of some rows only, and their indices right after it. Each
//! formula names the inputs in their order, without the indices, and returns the variables.
//!
//! In a formula, `x` is the variable that is trained and `rate` the learning rate. `GradientAt`
//! repeats the position of `gradient` among those names.

mod plain;
mod proximal;
mod step;

use super::Rule::Any;
use super::Table;

pub const OPS: Table = &[
    ("ApplyAdaMax", Any(plain::ada_max)),
    ("ApplyAdadelta", Any(plain::adadelta)),
    ("ApplyAdagrad", Any(plain::adagrad)),
    ("ApplyAdagradDA", Any(proximal::adagrad_dual_averaging)),
    ("ApplyAdagradV2", Any(plain::adagrad_with_epsilon)),
    ("ApplyAdam", Any(plain::adam)),
    ("ApplyAddSign", Any(plain::add_sign)),
    ("ApplyCenteredRMSProp", Any(plain::centered_rms_prop)),
    ("ApplyFtrl", Any(proximal::ftrl)),
    ("ApplyFtrlV2", Any(proximal::ftrl_with_shrinkage)),
    ("ApplyGradientDescent", Any(plain::descent)),
    ("ApplyMomentum", Any(plain::momentum)),
    ("ApplyPowerSign", Any(plain::power_sign)),
    ("ApplyProximalAdagrad", Any(proximal::adagrad)),
    ("ApplyProximalGradientDescent", Any(proximal::descent)),
    ("ApplyRMSProp", Any(plain::rms_prop)),
    ("ResourceApplyAdaMax", Any(plain::ada_max)),
    ("ResourceApplyAdadelta", Any(plain::adadelta)),
    ("ResourceApplyAdagrad", Any(plain::adagrad)),
    ("ResourceApplyAdagradDA", Any(proximal::adagrad_dual_averaging)),
    ("ResourceApplyAdagradV2", Any(plain::adagrad_with_epsilon)),
    ("ResourceApplyAdam", Any(plain::adam)),
    ("ResourceApplyAdamWithAmsgrad", Any(plain::amsgrad)),
    ("ResourceApplyAddSign", Any(plain::add_sign)),
    ("ResourceApplyCenteredRMSProp", Any(plain::centered_rms_prop)),
    ("ResourceApplyFtrl", Any(proximal::ftrl)),
    ("ResourceApplyFtrlV2", Any(proximal::ftrl_with_shrinkage)),
    ("ResourceApplyGradientDescent", Any(plain::descent)),
    ("ResourceApplyKerasMomentum", Any(plain::keras_momentum)),
    ("ResourceApplyMomentum", Any(plain::momentum)),
    ("ResourceApplyPowerSign", Any(plain::power_sign)),
    ("ResourceApplyProximalAdagrad", Any(proximal::adagrad)),
    ("ResourceApplyProximalGradientDescent", Any(proximal::descent)),
    ("ResourceApplyRMSProp", Any(plain::rms_prop)),
    ("ResourceSparseApplyAdadelta", Any(plain::adadelta)),
    ("ResourceSparseApplyAdagrad", Any(plain::adagrad)),
    ("ResourceSparseApplyAdagradDA", Any(proximal::adagrad_dual_averaging)),
    ("ResourceSparseApplyAdagradV2", Any(plain::adagrad_with_epsilon)),
    ("ResourceSparseApplyCenteredRMSProp", Any(plain::centered_rms_prop)),
    ("ResourceSparseApplyFtrl", Any(proximal::ftrl)),
    ("ResourceSparseApplyFtrlV2", Any(proximal::ftrl_with_shrinkage)),
    ("ResourceSparseApplyKerasMomentum", Any(plain::keras_momentum)),
    ("ResourceSparseApplyMomentum", Any(plain::momentum)),
    ("ResourceSparseApplyProximalAdagrad", Any(proximal::adagrad)),
    ("ResourceSparseApplyProximalGradientDescent", Any(proximal::descent)),
    ("ResourceSparseApplyRMSProp", Any(plain::rms_prop)),
    ("SparseApplyAdadelta", Any(plain::adadelta)),
    ("SparseApplyAdagrad", Any(plain::adagrad)),
    ("SparseApplyAdagradDA", Any(proximal::adagrad_dual_averaging)),
    ("SparseApplyAdagradV2", Any(plain::adagrad_with_epsilon)),
    ("SparseApplyCenteredRMSProp", Any(plain::centered_rms_prop)),
    ("SparseApplyFtrl", Any(proximal::ftrl)),
    ("SparseApplyFtrlV2", Any(proximal::ftrl_with_shrinkage)),
    ("SparseApplyMomentum", Any(plain::momentum)),
    ("SparseApplyProximalAdagrad", Any(proximal::adagrad)),
    ("SparseApplyProximalGradientDescent", Any(proximal::descent)),
    ("SparseApplyRMSProp", Any(plain::rms_prop)),
];
