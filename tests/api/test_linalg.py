"""Linear algebra, complex numbers and Fourier transforms, which run in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jitgraph as tf


def run(fetches, feeds=None):
    with tf.Session() as session:
        return session.run(fetches, feeds)


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def gram(x):
    return tf.matmul(x, x, adjoint_b=True)


def as_complex(x):
    return tf.complex(x, tf.reverse(x, [-1]) * x)


def single(x):
    return tf.cast(x, tf.complex64 if x.dtype.is_complex else tf.float32)


def test_decompositions_multiply_back():
    a = random(2, 4, 3)
    square = a.mT @ a
    (s, u, v), (q, r) = run([tf.svd(a), tf.linalg.qr(a)])
    assert_allclose(u * s[:, None] @ v.mT, a)
    assert_allclose(q @ r, a)
    (e, w), factor, norms = run([tf.linalg.eigh(square), tf.cholesky(square), tf.norm(a, 2, (2, 1))])
    assert_allclose(w * e[:, None] @ w.mT, square)
    assert_allclose(factor @ factor.mT, square)
    assert_allclose(norms, s[:, 0])
    assert_allclose(run(tf.cholesky_solve(factor, square)), [np.eye(3)] * 2, atol=1e-10)
    assert_allclose(run(tf.linalg.logdet(square)), run(tf.linalg.slogdet(square)).log_abs_determinant)
    assert_allclose(run(tf.trace(square)), e.sum(1))


def test_least_squares_of_a_singular_matrix():
    assert_allclose(run(tf.linalg.lstsq(np.ones((2, 2)), [[2.0], [2]], fast=False)), [[1], [1]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (tf.cholesky, "Cholesky decomposition was not successful"),
        (tf.matrix_inverse, "Input is not invertible"),
        (lambda x: tf.matrix_inverse(x[:1]), "Input matrix must be square"),
        (lambda x: tf.matrix_solve(x, x), "Input matrix is not invertible"),
        (lambda x: tf.matrix_solve(x, x[:1]), "Input matrix and rhs are incompatible"),
        (lambda x: tf.matrix_triangular_solve(x, x), "Input matrix is not invertible"),
        (lambda x: tf.self_adjoint_eig(x / x), "eigen decomposition was not successful"),
    ],
)
def test_bad_matrices(build, message):
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(build(x), {x: np.zeros((2, 2))})


def test_real_transforms_cut_and_pad():
    x = tf.placeholder(tf.float32, [None, None])
    signal = random(3, 5)
    spectrum = tf.spectral.rfft2d(x, [2, 8])
    assert_allclose(run(spectrum, {x: signal}), np.fft.rfft2(signal, [2, 8]), atol=1e-5)
    assert_allclose(run(tf.signal.irfft2d(spectrum), {x: signal})[:, :5], signal[:2], atol=1e-5)
    assert tf.signal.rfft(tf.zeros([3, 5])).shape == [3, 3]


def test_parts_of_complex_numbers():
    z = tf.complex(3.0, -4.0)
    assert run([tf.real(z), tf.imag(z), abs(z), tf.abs(z), tf.conj(z)]) == [3, -4, 5, 5, 3 + 4j]


GRADIENT_CASES = {
    "cholesky": lambda x: tf.cholesky(gram(x)),
    "qr": lambda x: tf.concat(tf.qr(tf.matrix_transpose(x)), 1) ** 2,
    "svd": lambda x: tf.concat(tf.svd(x)[1:], 1) ** 2,
    "tall svd": lambda x: tf.concat(tf.svd(tf.matrix_transpose(x))[1:], 1) ** 2,
    "singular values": lambda x: tf.svd(x)[0] + tf.svd(as_complex(x), compute_uv=False),
    "eigenvectors": lambda x: tf.self_adjoint_eig(x[..., :3])[1] ** 2,
    "eigenvalues": lambda x: tf.self_adjoint_eigvals(x[..., :3]),
    "complex inverse": lambda x: tf.matrix_inverse(as_complex(x[..., :3]), adjoint=True),
    "complex determinant": lambda x: tf.matrix_determinant(as_complex(x[..., :3])),
    "complex arithmetic": lambda x: tf.reduce_sum(tf.exp(-as_complex(x)) * tf.cast(x, tf.complex128) - 1j, 0),
    "polar form": lambda x: tf.angle(as_complex(x)) * abs(tf.conj(as_complex(x))),
    "fft": lambda x: tf.ifft(tf.fft3d(as_complex(x))),
    "rfft": lambda x: tf.signal.rfft2d(single(x), [2, 5]),
    "irfft": lambda x: tf.signal.irfft2d(single(as_complex(x))),
    "odd irfft": lambda x: tf.signal.irfft3d(single(as_complex(x)), [2, 2, 5]),
}


@pytest.mark.parametrize("name", GRADIENT_CASES)
def test_gradients_against_finite_differences(name):
    point, direction = random(2, 3, 4), random(2, 3, 4, seed=1)
    x = tf.placeholder(tf.float64, point.shape)
    y = GRADIENT_CASES[name](x)
    step, tolerance = (1e-6, 1e-5) if y.dtype.real_dtype == tf.float64 else (1e-2, 1e-3)
    weights = random(2, *run(y, {x: point}).shape, seed=2)
    loss = tf.reduce_sum(tf.real(y) * weights[0] + tf.imag(y) * weights[1])
    above, below = (run(loss, {x: point + side * step * direction}) for side in (1, -1))
    slope = np.sum(run(tf.gradients(loss, x)[0], {x: point}) * direction)
    assert_allclose(slope, (above - below) / (2 * step), rtol=tolerance)
