//! The columns that a forest takes, and where each is among the op's inputs.

use std::collections::HashMap;

use tenon_core::{Result, ensure, error};

use super::files::decode;
use super::messages::{Column, DataSpec, column_type};

/// A column of the matrix of numbers.
pub struct Numerical {
    pub position: usize,
    /// What stood in for a missing value in training.
    pub mean: f64,
    /// For a discretised column, the least value of each bin but the first.
    pub boundaries: Vec<f32>,
}

/// The input that holds a categorical feature.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    /// The matrix of booleans. False and true are the categories 0 and 1.
    Booleans,
    /// The matrix of categories.
    Categories,
    /// The ragged tensor of sets of categories.
    Sets,
}

/// A column whose values are categories. They are numbered from 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Categorical {
    pub input: Input,
    pub position: usize,
    pub category_count: u32,
    /// What stood in for a missing value in training.
    pub most_frequent: u32,
}

pub enum Feature {
    Numerical(Numerical),
    Categorical(Categorical),
}

/// How many columns each input has.
#[derive(Clone, Copy, Default)]
pub struct Widths {
    pub numbers: usize,
    pub booleans: usize,
    pub categories: usize,
    pub sets: usize,
}

/// A forest's features.
#[derive(Default)]
pub struct Features {
    /// The keys are the indices of columns in the data spec, by which nodes name them.
    by_column: HashMap<i32, Feature>,
    pub widths: Widths,
}

impl Features {
    /// Each input has the columns of its type, in the order in which they are listed here.
    pub fn new(spec: &DataSpec, columns: &[i32]) -> Result<Self> {
        let mut features = Self::default();
        for &index in columns {
            let feature = features.place(column(spec, index)?)?;
            let is_new = features.by_column.insert(index, feature).is_none();
            ensure!(is_new, "the header lists column {index} twice");
        }
        Ok(features)
    }

    pub fn get(&self, column: i32) -> Result<&Feature> {
        let feature = self.by_column.get(&column);
        feature.ok_or_else(|| error!(DataLoss, "a node tests column {column}, which is no input"))
    }

    /// Gives a column the next position in the input of its type.
    fn place(&mut self, column: Column) -> Result<Feature> {
        let next = |width: &mut usize| std::mem::replace(width, *width + 1);
        let (input, width) = match column.r#type {
            column_type::NUMERICAL | column_type::DISCRETIZED_NUMERICAL => {
                return Ok(Feature::Numerical(Numerical {
                    position: next(&mut self.widths.numbers),
                    mean: column.numerical.unwrap_or_default().mean,
                    boundaries: column.discretized_numerical.unwrap_or_default().boundaries,
                }));
            }
            column_type::BOOLEAN => (Input::Booleans, &mut self.widths.booleans),
            column_type::CATEGORICAL => (Input::Categories, &mut self.widths.categories),
            column_type::CATEGORICAL_SET => (Input::Sets, &mut self.widths.sets),
            other => {
                let name = String::from_utf8_lossy(&column.name);
                return Err(error!(
                    DataLoss,
                    "the op takes no column of type {other}, as '{name}'"
                ));
            }
        };

        let (category_count, most_frequent) = if input == Input::Booleans {
            let counts = column.boolean.unwrap_or_default();
            (2, i64::from(counts.count_true >= counts.count_false))
        } else {
            let spec = column.categorical.unwrap_or_default();
            (spec.number_of_unique_values, spec.most_frequent_value)
        };
        let is_valid = (1..=i64::from(i32::MAX)).contains(&category_count);
        ensure!(is_valid, "a column cannot have {category_count} categories");
        Ok(Feature::Categorical(Categorical {
            input,
            position: next(width),
            category_count: category_count as u32,
            most_frequent: most_frequent.try_into().unwrap_or(0),
        }))
    }
}

pub fn column(spec: &DataSpec, index: i32) -> Result<Column> {
    let bytes = usize::try_from(index).ok().and_then(|index| spec.columns.get(index));
    decode(bytes.ok_or_else(|| error!(DataLoss, "it lacks column {index} of the header"))?)
}
