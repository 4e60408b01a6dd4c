//! The descending row that is nearest to a given one.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, ensure};

use crate::HostKernel;
use crate::elements::{last_size, room};

/// Isotonic regression along the last axis, by pooling adjacent violators: neighbours that ascend
/// are replaced by their mean, until none do.
///
/// Input: float64. Outputs: the fitted float64 rows, and each element's int32 pool in its row.
pub struct IsotonicRegression;

/// Neighbouring elements that share one fitted value.
#[derive(Clone, Copy)]
struct Pool {
    sum: f64,
    length: usize,
}

impl Pool {
    fn mean(self) -> f64 {
        self.sum / self.length as f64
    }
}

impl HostKernel for IsotonicRegression {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        ensure!(inputs[0].rank() != Some(0), "the input must have an axis");
        Ok(vec![inputs[0].shape.clone(); 2])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let x = &inputs[0];
        let mut fitted = Tensor::zeros(DType::F64, x.shape())?;
        let mut pool_ids = Tensor::zeros(DType::I32, x.shape())?;
        if x.is_empty() {
            return Ok(vec![fitted, pool_ids]);
        }

        let mut pools = room(last_size(x))?;
        let mut start = 0;
        for row in x.data::<f64>().chunks(last_size(x)) {
            pool_violators(row, &mut pools);
            for (id, pool) in (0i32..).zip(pools.drain(..)) {
                fitted.data_mut()[start..][..pool.length].fill(pool.mean());
                pool_ids.data_mut()[start..][..pool.length].fill(id);
                start += pool.length;
            }
        }
        Ok(vec![fitted, pool_ids])
    }
}

fn pool_violators(row: &[f64], pools: &mut Vec<Pool>) {
    for &element in row {
        let mut pool = Pool { sum: element, length: 1 };
        while let Some(previous) = pools.pop_if(|previous| previous.mean() < pool.mean()) {
            pool.sum += previous.sum;
            pool.length += previous.length;
        }
        pools.push(pool);
    }
}
