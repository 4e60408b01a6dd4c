//! Checks the identities that define each decomposition, on matrices that are hard for iterations.
//! TensorFlow's answers are no oracle for those, since their vectors are not unique.

use tenon_core::{
    CallerAlone, Complex64, DType, Environment, FedPaths, FileAccess, Resources, Result, Tensor,
    Transaction, without_subnormals,
};
use tenon_host::HostKernel;
use tenon_linalg::{Batched, Precision, Routine, SingularVectors};

const SEEDS: u64 = 400;
const TOLERANCE: f64 = 1e-12;

/// A plain matrix, so that the checks share no code with what they check.
#[derive(Clone)]
struct Matrix {
    rows: usize,
    columns: usize,
    by_row: Vec<Complex64>,
}

impl Matrix {
    fn new<T: Into<Complex64>>(
        rows: usize,
        columns: usize,
        mut element: impl FnMut(usize, usize) -> T,
    ) -> Self {
        let by_row = (0..rows * columns).map(|at| element(at / columns, at % columns).into());
        Self { rows, columns, by_row: by_row.collect() }
    }

    fn identity(size: usize) -> Self {
        Self::new(size, size, |i, j| f64::from(i == j))
    }

    fn at(&self, row: usize, column: usize) -> Complex64 {
        self.by_row[row * self.columns + column]
    }

    fn times(&self, other: &Self) -> Self {
        let dot = |i, j| (0..self.columns).map(|k| self.at(i, k) * other.at(k, j)).sum();
        Self::new::<Complex64>(self.rows, other.columns, dot)
    }

    fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |i, j| self.at(j, i).conj())
    }

    /// A matrix of these sizes, with this column on its diagonal.
    fn as_diagonal(&self, rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, |i, j| if i == j { self.by_row[i] } else { Complex64::ZERO })
    }

    fn largest(&self) -> f64 {
        self.by_row.iter().map(|z| z.norm()).fold(0.0, f64::max)
    }

    fn is_real(&self) -> bool {
        self.by_row.iter().all(|z| z.im == 0.0)
    }
}

fn apply<const N: usize>(routine: Routine, inputs: &[&Matrix]) -> Result<[Matrix; N]> {
    apply_for(DType::F64, routine, inputs)
}

/// Runs a routine for a model of some type, as a session does. It computes in float64 if the first
/// matrix is real, and otherwise in complex128.
fn apply_for<const N: usize>(
    dtype: DType,
    routine: Routine,
    inputs: &[&Matrix],
) -> Result<[Matrix; N]> {
    let is_real = inputs[0].is_real() && !matches!(routine, Routine::Eigen { .. });
    let tensor = |a: &&Matrix| match is_real {
        true => Tensor::new(&[a.rows, a.columns], &Vec::from_iter(a.by_row.iter().map(|z| z.re))),
        false => Tensor::new(&[a.rows, a.columns], &a.by_row),
    };
    let environment = Environment {
        resources: &Resources::default(),
        transaction: &Transaction::begin(),
        files: &FileAccess::default(),
        fed: FedPaths::default(),
        workers: &CallerAlone,
    };
    let kernel = Batched { routine, precision: Precision::of(dtype) };
    let tensors = inputs.iter().map(tensor).collect::<Result<_>>()?;
    let outputs = without_subnormals(|| kernel.run(tensors, environment))?;
    Ok(std::array::from_fn(|position| {
        let output = &outputs[position];
        let [rows, columns] = [0, 1].map(|axis| output.shape().get(axis).copied().unwrap_or(1));
        match is_real {
            true => Matrix::new(rows, columns, |i, j| output.data::<f64>()[i * columns + j]),
            false => Matrix { rows, columns, by_row: output.data().to_vec() },
        }
    }))
}

/// A square matrix of one of ten kinds. It is real for half of the seeds.
fn hard_matrix(seed: u64) -> Matrix {
    let mut rng = fastrand::Rng::with_seed(seed);
    // Large matrices get other algorithms.
    let size = if rng.u8(..20) == 0 { rng.usize(130..160) } else { rng.usize(1..32) };
    let rank = rng.usize(1..=size);
    let imaginary_share = f64::from(rng.bool());
    let mut random = |rows, columns| {
        let element = |_, _| Complex64::new(rng.f64() - 0.5, (rng.f64() - 0.5) * imaginary_share);
        Matrix::new(rows, columns, element)
    };
    let any = random(size, size);
    let of = |element: &dyn Fn(usize, usize) -> f64| Matrix::new(size, size, element);
    let scaled = |factor: &dyn Fn(usize, usize) -> f64| {
        Matrix::new(size, size, |i, j| any.at(i, j) * factor(i, j))
    };
    let [q] = apply(Routine::Qr { full_matrices: true }, &[&any]).unwrap();
    let similar_to = |a: Matrix| q.times(&a).times(&q.adjoint());
    match seed % 10 {
        0 => random(size, rank).times(&random(rank, size)),
        1 => similar_to(of(&|i, j| f64::from(i == j) * (1 + i % 2) as f64)),
        2 => scaled(&|i, j| 0.001f64.powi((i + j) as i32)),
        3 => of(&|i, j| f64::from(any.at(i, j).re > 0.35)),
        4 => Matrix::new(size, size, |i, j| any.at(i, j) * 1e-9 + f64::from(i == j)),
        5 => of(&|i, j| f64::from((i + 1) % size == j)),
        6 => of(&|i, j| (i * size + j) as f64),
        7 => similar_to(of(&|i, j| f64::from(i + 1 == j))),
        8 => scaled(&|_, _| 1e200),
        _ => scaled(&|_, _| 1e-200),
    }
}

/// A hard matrix, a tall part of it, and a wide one.
fn hard_shapes(seed: u64) -> [Matrix; 3] {
    let square = hard_matrix(seed);
    let size = square.rows;
    let part = size - size / 4;
    [(size, size), (size, part), (part, size)]
        .map(|(m, n)| Matrix::new(m, n, |i, j| square.at(i, j)))
}

#[track_caller]
fn assert_near(actual: &Matrix, expected: &Matrix, scale: f64, seed: u64) {
    assert_eq!(actual.by_row.len(), expected.by_row.len());
    for (x, y) in actual.by_row.iter().zip(&expected.by_row) {
        assert!(
            (x - y).norm() <= TOLERANCE * scale,
            "seed {seed}: {x:e} is not {y:e}, of {scale:e}"
        );
    }
}

#[track_caller]
fn assert_unitary(q: &Matrix, seed: u64) {
    assert_near(&q.adjoint().times(q), &Matrix::identity(q.columns), 1.0, seed);
}

#[test]
fn q_is_unitary_and_gives_the_matrix_back() {
    for seed in 0..SEEDS {
        for a in hard_shapes(seed) {
            let [q, r] = apply(Routine::Qr { full_matrices: seed % 3 == 0 }, &[&a]).unwrap();
            assert_unitary(&q, seed);
            assert!((0..r.rows).all(|i| (0..i.min(r.columns)).all(|j| r.at(i, j).norm() == 0.0)));
            assert_near(&q.times(&r), &a, a.largest(), seed);
        }
    }
}

#[test]
fn singular_vectors_are_unitary_and_give_the_matrix_back() {
    for seed in 0..SEEDS {
        for a in hard_shapes(seed) {
            let [s, u, v] = apply(Routine::Svd(SingularVectors::Full), &[&a]).unwrap();
            assert!(s.by_row.iter().rev().map(|value| value.re).is_sorted(), "seed {seed}");
            assert_unitary(&u, seed);
            assert_unitary(&v, seed);
            let product = u.times(&s.as_diagonal(a.rows, a.columns)).times(&v.adjoint());
            assert_near(&product, &a, s.largest(), seed);

            let [alone] = apply(Routine::Svd(SingularVectors::None), &[&a]).unwrap();
            assert_near(&alone, &s, s.largest(), seed);
        }
    }
}

#[test]
fn hermitian_eigenvectors_are_unitary_and_give_the_matrix_back() {
    for seed in 0..SEEDS {
        let any = hard_matrix(seed);
        let a = Matrix::new(any.rows, any.rows, |i, j| any.at(i, j) + any.at(j, i).conj());
        let [values, vectors] =
            apply(Routine::HermitianEigen { has_vectors: true }, &[&a]).unwrap();
        assert!(values.by_row.iter().map(|value| value.re).is_sorted(), "seed {seed}");
        assert_unitary(&vectors, seed);
        let product = vectors.times(&values.as_diagonal(a.rows, a.rows)).times(&vectors.adjoint());
        assert_near(&product, &a, values.largest(), seed);
    }
}

#[test]
fn a_matrix_scales_its_eigenvectors() {
    let chain = Matrix::new(40, 40, |i, j| f64::from(i + 1 == j));
    let upper_ones = Matrix::new(40, 40, |i, j| f64::from(i <= j));
    for (seed, a) in (0..).zip((0..SEEDS).map(hard_matrix).chain([chain, upper_ones])) {
        let routine = Routine::Eigen { is_real: a.is_real(), has_vectors: true };
        let [values, vectors] = apply(routine, &[&a]).unwrap();
        let gram = vectors.adjoint().times(&vectors);
        assert!((0..a.rows).all(|i| (gram.at(i, i) - 1.0).norm() < TOLERANCE), "seed {seed}");
        let scaled = vectors.times(&values.as_diagonal(a.rows, a.rows));
        // Among eigenvalues that are all but equal, the vectors lose some digits.
        assert_near(&a.times(&vectors), &scaled, 1e3 * a.largest() * a.rows as f64, seed);
    }
}

#[test]
fn a_square_root_squares_to_its_matrix() {
    for seed in 0..SEEDS {
        // The shift keeps all eigenvalues away from the negative axis.
        let any = hard_matrix(seed);
        let shift = 2.0 * any.largest() * any.rows as f64;
        let a = Matrix::new(any.rows, any.rows, |i, j| any.at(i, j) + f64::from(i == j) * shift);
        let [root] = apply(Routine::SquareRoot, &[&a]).unwrap();
        assert_near(&root.times(&root), &a, shift, seed);
    }
}

#[test]
fn least_squares_of_a_low_rank_give_the_pseudo_inverse() {
    // These seeds give products of a tall and a wide matrix.
    for seed in (0..SEEDS).step_by(10) {
        let a = hard_matrix(seed);
        let identity = Matrix::identity(a.rows);
        let [x] = apply(Routine::LeastSquares { fast: false }, &[&a, &identity]).unwrap();
        let scale = x.largest() * a.largest() * (a.rows * a.rows) as f64;
        assert_near(&a.times(&x).times(&a), &a, scale, seed);
        assert_near(&x.times(&a), &x.times(&a).adjoint(), scale, seed);
        assert!(x.largest() < 1e8, "seed {seed}");
    }
}

#[test]
fn equal_rows_make_a_matrix_singular_however_it_is_scaled() {
    for seed in 0..SEEDS {
        let mut rng = fastrand::Rng::with_seed(seed);
        let size = rng.usize(2..40);
        let scales = Vec::from_iter((0..size).map(|_| 10f64.powi(rng.i32(-30..30))));
        let regular = Matrix::new(size, size, |_, j| (rng.f64() - 0.5) * scales[j]);
        assert!(
            apply_for::<1>(DType::F32, Routine::Inverse { adjoint: false }, &[&regular]).is_ok(),
            "seed {seed}"
        );

        let singular = Matrix::new(size, size, |i, j| regular.at(i % (size - 1), j));
        let error =
            apply_for::<1>(DType::F32, Routine::Inverse { adjoint: false }, &[&singular]).err();
        assert!(error.is_some_and(|it| it.to_string().contains("not invertible")), "seed {seed}");
        let [determinant] = apply_for(DType::F32, Routine::Determinant, &[&singular]).unwrap();
        assert_eq!(determinant.largest(), 0.0, "seed {seed}");
    }
}

#[test]
fn a_small_block_keeps_its_digits_beside_a_large_one() {
    let of = |rows: [[f64; 3]; 3]| Matrix::new(3, 3, |i, j| rows[i][j]);
    let a = of([[1e18, 0.0, 0.0], [0.0, 2.0, 1.0], [0.0, 1.0, 2.0]]);
    let [root] = apply(Routine::SquareRoot, &[&a]).unwrap();
    assert!((root.at(1, 1) - 3f64.sqrt().midpoint(1.0)).norm() < TOLERANCE);

    let full_rank = of([[1e15, 2e15, 1e15], [1.0, 3.0, 2.0], [2.0, 1.0, 5.0]]);
    let [_, r] = apply(Routine::Qr { full_matrices: false }, &[&full_rank]).unwrap();
    assert!(r.at(1, 1).norm() > 1.0 && r.at(2, 2).norm() > 1.0);
}
