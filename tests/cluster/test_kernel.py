import numpy as np
import pytest

import minigrad_fast
from minigrad_fast.kmeans import assign


@pytest.fixture(params=minigrad_fast.instruction_sets())
def every_instruction_set(request):
    before = minigrad_fast.instruction_set()
    minigrad_fast.use_instruction_set(request.param)
    yield
    minigrad_fast.use_instruction_set(before)


def check(points, centers):
    differences = points.astype(float)[:, None] - centers
    distances = np.square(differences).sum(2)
    expected, sums = distances.argmin(1), np.zeros(centers.shape)
    np.add.at(sums, expected, differences[np.arange(len(points)), expected])
    labels, offsets, counts, inertia = assign(points, centers)
    assert labels.tolist() == expected.tolist()
    assert counts.tolist() == np.bincount(expected, minlength=len(centers)).tolist()
    np.testing.assert_allclose(offsets, sums, rtol=0, atol=1e-12 * np.abs(sums).max())
    np.testing.assert_allclose(inertia, distances.min(1).sum(), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_agrees_with_plain_differences(every_instruction_set, dtype):
    rng = np.random.default_rng(0)
    for n, d, k in [(0, 2, 2), (1, 1, 1), (63, 1, 5), (65, 17, 70), (3000, 32, 9), (130, 200, 3)]:
        x = rng.normal(size=(n + k, d))
        apart = x + 1e5 * rng.integers(2, size=(n + k, 1))
        for data in (x, x + 1e5, apart, x.round(), x * 1e-22, x * 1e19, x * 1e30):
            data = data.astype(dtype)
            check(data[k:], data[:k])
        check(x.astype(dtype)[k:][::-1, ::2], np.asfortranarray(x[:k, ::2]))


def test_threads_cannot_change_a_result():
    points = np.random.default_rng(0).normal(size=(20_000, 8))
    before, results = minigrad_fast.get_num_threads(), []
    try:
        for threads in (1, 3):
            minigrad_fast.set_num_threads(threads)
            results.append(assign(points, points[:10]))
    finally:
        minigrad_fast.set_num_threads(before)
    np.testing.assert_equal(*results)


def test_arguments_are_checked():
    good = np.ones((4, 2))
    for centers in (np.ones((2, 3)), np.ones(2), good[:0], good * np.nan):
        with pytest.raises(ValueError, match="expected"):
            assign(good, centers)
    for points in (good.astype(int), good.tolist(), good.astype(">f8")):
        with pytest.raises(TypeError, match="float32 or float64"):
            assign(points, good)
