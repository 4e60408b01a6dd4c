//! Checks the identities that define each decomposition, on matrices that are hard for iterations.
//! TensorFlow's answers are no oracle for those, since their vectors are not unique.

use nalgebra::DMatrix;
use tenon_core::{Complex64, DType};

use super::eigen::eigen;
use super::hermitian::hermitian_eigen;
use super::least_squares::by_orthogonal_factors;
use super::qr::{Qr, resized};
use super::scalar::{Precision, Scalar, all_finite, largest, normalise};
use super::svd::{SingularVectors, svd};

const SEEDS: u64 = 400;
const TOLERANCE: f64 = 1e-12;

type Matrix = DMatrix<Complex64>;

/// A square matrix of one of ten kinds. It is real for half of the seeds.
fn hard_matrix(seed: u64) -> Matrix {
    let mut rng = fastrand::Rng::with_seed(seed);
    let size = rng.usize(1..32);
    let rank = rng.usize(1..=size);
    let imaginary_share = f64::from(rng.bool());
    let mut random = |rows, columns| {
        let element = |_, _| Complex64::new(rng.f64() - 0.5, (rng.f64() - 0.5) * imaginary_share);
        Matrix::from_fn(rows, columns, element)
    };
    let any = random(size, size);
    let of = |element: &dyn Fn(usize, usize) -> f64| {
        Matrix::from_fn(size, size, |i, j| element(i, j).into())
    };
    let q = Qr::new(any.clone()).unwrap().q(size).unwrap();
    let similar_to = |a: Matrix| &q * a * q.adjoint();
    match seed % 10 {
        0 => random(size, rank) * random(rank, size),
        1 => similar_to(of(&|i, j| f64::from(i == j) * (1 + i % 2) as f64)),
        2 => any.component_mul(&of(&|i, j| 0.001f64.powi((i + j) as i32))),
        3 => of(&|i, j| f64::from(any[(i, j)].re > 0.35)),
        4 => Matrix::identity(size, size) + any.scale(1e-9),
        5 => of(&|i, j| f64::from((i + 1) % size == j)),
        6 => of(&|i, j| (i * size + j) as f64),
        7 => similar_to(of(&|i, j| f64::from(i + 1 == j))),
        8 => any.scale(1e200),
        _ => any.scale(1e-200),
    }
}

#[track_caller]
fn assert_near(actual: &Matrix, expected: &Matrix, scale: f64, seed: u64) {
    let error = largest((actual - expected).as_slice());
    assert!(
        all_finite(actual) && error <= TOLERANCE * scale,
        "seed {seed}: {error:e} of {scale:e}"
    );
}

#[track_caller]
fn assert_unitary(q: &Matrix, seed: u64) {
    assert_near(&(q.adjoint() * q), &Matrix::identity(q.ncols(), q.ncols()), 1.0, seed);
}

fn diagonal(values: &Matrix) -> Matrix {
    Matrix::from_diagonal(&values.column(0))
}

fn double() -> Precision {
    Precision::of(DType::F64)
}

#[test]
fn singular_vectors_are_unitary_and_give_the_matrix_back() {
    for seed in 0..SEEDS {
        let square = hard_matrix(seed);
        let size = square.nrows();
        let part = size - size / 4;
        for (rows, columns) in [(size, size), (size, part), (part, size)] {
            let a = resized(&square, rows, columns, Complex64::ZERO);
            let [s, u, v] =
                svd(a.clone(), SingularVectors::Full, double()).unwrap().try_into().unwrap();
            assert!(s.iter().rev().map(|value| value.re).is_sorted(), "seed {seed}");
            assert_unitary(&u, seed);
            assert_unitary(&v, seed);
            let middle = resized(&diagonal(&s), rows, columns, Complex64::ZERO);
            assert_near(&(u * middle * v.adjoint()), &a, s[0].re, seed);
        }
    }
}

#[test]
fn hermitian_eigenvectors_are_unitary_and_give_the_matrix_back() {
    for seed in 0..SEEDS {
        let a = hard_matrix(seed).hermitian_part();
        let [values, vectors] = hermitian_eigen(a.clone(), true, double()).unwrap();
        assert!(values.iter().map(|value| value.re).is_sorted(), "seed {seed}");
        assert_unitary(&vectors, seed);
        let product = &vectors * diagonal(&values) * vectors.adjoint();
        assert_near(&product, &a, largest(a.as_slice()), seed);
    }
}

#[test]
fn a_matrix_scales_its_eigenvectors() {
    for seed in 0..SEEDS {
        let a = hard_matrix(seed);
        let is_real = a.iter().all(|z| z.im == 0.0);
        let [values, vectors] = eigen(a.clone(), is_real, true, double()).unwrap();
        assert!(vectors.column_iter().all(|x| (x.norm() - 1.0).abs() < TOLERANCE), "seed {seed}");
        assert_near(&(&a * &vectors), &(&vectors * diagonal(&values)), largest(a.as_slice()), seed);
    }
}

#[test]
fn least_squares_of_a_low_rank_give_the_pseudo_inverse() {
    // These seeds give products of a tall and a wide matrix, which are rounded here to float32.
    for seed in (0..SEEDS).step_by(10) {
        let mut a = hard_matrix(seed).map(|z| f64::from(z.re as f32));
        normalise(&mut a);
        let identity = DMatrix::identity(a.nrows(), a.nrows());
        let x = by_orthogonal_factors(a.clone(), identity, Precision::of(DType::F32)).unwrap();
        let is_small = |error: DMatrix<f64>| error.map(f64::to_complex).norm() < 1e-4 * x.norm();
        assert!(is_small(&a * &x * &a - &a), "seed {seed}");
        assert!(is_small(&x * &a - (&x * &a).transpose()), "seed {seed}");
        assert!(x.norm() < 1e5, "seed {seed}");
    }
}
