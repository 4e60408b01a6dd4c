//! The types and shapes of a tuple of tensors, such as an element of a dataset or of a queue. Each
//! tensor of the tuple is a *component*.

use std::fmt;

use tenon_core::{DType, Result, Shape, Tensor, ensure};

/// What a tuple of tensors is declared to hold.
#[derive(Clone, Debug)]
pub struct Components {
    pub(crate) dtypes: Vec<DType>,
    /// What the shape of each tensor must fit.
    pub(crate) shapes: Vec<Shape>,
}

impl Components {
    /// Pairs each type with a shape, which may be partly or wholly unknown.
    pub fn new(dtypes: Vec<DType>, shapes: Vec<Shape>) -> Result<Self> {
        ensure!(shapes.len() == dtypes.len(), "there must be a shape for each type");
        Ok(Self { dtypes, shapes })
    }

    /// Refuses tensors other than the declared ones. `what` names their tuple in the error.
    pub(crate) fn check(&self, tensors: &[Tensor], what: &str) -> Result<()> {
        self.check_types(&Vec::from_iter(tensors.iter().map(Tensor::dtype)), what)?;
        for (tensor, shape) in tensors.iter().zip(&self.shapes) {
            let dtype = tensor.dtype();
            ensure!(shape.admits(tensor.shape()), "{what} holds {tensor}, not {dtype}{shape}");
        }
        Ok(())
    }

    /// Refuses types other than the declared ones. `what` names their tuple in the error.
    pub(crate) fn check_types(&self, dtypes: &[DType], what: &str) -> Result<()> {
        let names = |dtypes: &[DType]| Vec::from_iter(dtypes.iter().map(DType::to_string));
        ensure!(
            dtypes == self.dtypes,
            "{what} holds ({}), not ({})",
            names(dtypes).join(", "),
            names(&self.dtypes).join(", ")
        );
        Ok(())
    }
}

impl fmt::Display for Components {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.dtypes.iter().zip(&self.shapes);
        let described = Vec::from_iter(pairs.map(|(dtype, shape)| format!("{dtype}{shape}")));
        write!(f, "({})", described.join(", "))
    }
}
