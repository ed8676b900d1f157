"""Finding an adapter, its errors, its queue, and the parts of the library that are no layers."""

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import cli, dense
from minigrad.backends.base import gpu_backend
from minigrad.backends.webgpu import adapters
from minigrad.backends.webgpu.driver import card
from minigrad.webgpu import Adapter
from tests.compiler.programs import assert_same
from tests.webgpu.adapter import back, needs_adapter, there

FAKES = [Adapter("Fast 9", "Metal", "discrete"), Adapter("pipe", "Vulkan", "software")]


def test_the_listing_needs_no_adapter(monkeypatch):
    monkeypatch.setattr(adapters, "found", dict)
    text = mg.webgpu.source(lambda x, y: (x * y + 1).tanh(), mg.ones(1000), mg.ones(1000))
    assert text.count("@compute") == 1 and "fn tanh_f32(" in text and "fn erf" not in text
    assert "8 workgroup(s) of 128" in text
    text = mg.webgpu.source(lambda a, b: (a @ b).relu(), mg.ones(2048, 200), mg.ones(200, 2048))
    assert text.count("@compute") == 1 and "array<vec4f>" in text and "var<workgroup>" in text


def test_the_listing_leaves_an_optimizers_float64_on_the_cpu():
    w = mg.ones(3, requires_grad=True)
    optimizer = mg.optim.Adam([w])

    def step(x):
        optimizer.zero_grad()
        (w * x).sum().backward()
        optimizer.step()

    assert "sqrt(" in mg.webgpu.source(step, mg.ones(3))


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setattr(adapters, "found", dict)
    assert not mg.webgpu.is_available() and "mesa-vulkan-drivers" in mg.backends()["webgpu"].detail
    monkeypatch.setattr(adapters, "found", lambda: __import__("no_wgpu"))
    assert mg.webgpu.adapters() == []
    with pytest.raises(RuntimeError, match="extra `webgpu`"):
        adapters.chosen()


def test_the_user_chooses_an_adapter(monkeypatch, capsys):
    monkeypatch.setattr(adapters, "found", lambda: dict.fromkeys(FAKES))
    monkeypatch.setattr(adapters, "wgpu", lambda: mg)  # it is asked for its version
    monkeypatch.setattr(mg.webgpu, "_is_open", lambda: False)
    monkeypatch.setattr(gpu_backend("cuda"), "why_not", lambda: "no card")
    monkeypatch.setenv(adapters.CHOICE, "")
    assert mg.best_device() == "webgpu"
    for choice in (1, " PIPE", FAKES[1]):
        mg.webgpu.set_adapter(choice)
        assert mg.webgpu.current_adapter() == FAKES[1] and mg.best_device() == "cpu"
    cli.main(["doctor"])
    assert "0  Fast 9 by Metal, discrete\n1  pipe by Vulkan, software" in capsys.readouterr().out
    with pytest.raises(ValueError, match="no adapter 9 among"):
        mg.webgpu.set_adapter(9)
    monkeypatch.setenv(adapters.CHOICE, "other")
    assert "'other', but the adapters are: Fast 9" in mg.backends()["webgpu"].detail


@needs_adapter
class TestOnAdapter:
    @pytest.mark.ci
    def test_a_gradient_travels_back_across_devices(self):
        def f(x):
            return ((x.to("webgpu") * 2).cpu().sin().to("webgpu") * x.sum()).sum()

        x = mg.randn(5)
        want = mg.grad(lambda x: ((x * 2).sin() * x.sum()).sum())(x)
        assert_same(mg.jit(mg.grad(f))(x), want, 1e-5)
        assert repr(mg.ones(2, device="webgpu")) == "tensor([1., 1.], device='webgpu')"
        with pytest.raises(RuntimeError, match="two devices"):
            x + x.to("webgpu")

    @pytest.mark.sweep(2)
    @pytest.mark.parametrize("dtype", [mg.float32, mg.uint8], ids=str)
    def test_writes_and_views(self, dtype):
        def script(device):
            x = mg.arange(15, device=device).reshape(3, 5).to(dtype)
            row, before, double = x[1], x.clone(), mg.jit(lambda x: x * 2)
            x[:, ::2] += 1
            x[[0, 2], [1, 3]] = 77
            row.mul_(2)
            x[1:] = x[:-1]
            return [x, row, before, x[x > 2], *(double(x[k % 3]) for k in range(5))]

        assert [x.tolist() for x in script("webgpu")] == [x.tolist() for x in script("cpu")]

    def test_operations_wait_and_an_upload_does_not_overtake_them(self):
        sizes = (3, 3, 3, 9000, 9000)
        results = [mg.tensor(np.full(n, k, "f4"), device="webgpu") + 1 for k, n in enumerate(sizes)]
        assert card().queue.waiting
        assert [y[-1].item() for y in results] == [1, 2, 3, 4, 5]

    def test_a_reported_number_is_never_stale(self):
        step, x = mg.jit(lambda x: (x.sum(), x + 1, x * 2, x > 4)), there(np.arange(9, dtype="f4"))
        for k in range(4):  # the total comes back with the step, until it is changed
            total, *parts = step(x.add_(1))
            assert total.item() == 45 + 9 * k and total.neg_().item() == -45 - 9 * k
            assert [y[3].item() for y in parts] == [5 + k, 8 + 2 * k, k > 0]

    @pytest.mark.ci
    def test_a_seed_gives_the_cpus_numbers(self):
        def draws(device):
            mg.manual_seed(3)
            weights = mg.rand(4, 9, device=device)
            return [
                *(weights, mg.randn(70, device=device), mg.randint(9, (50,), device=device)),
                *(mg.randperm(300, device=device), F.dropout(weights), mg.multinomial(weights, 3)),
            ]

        assert_same(back(draws("webgpu")), draws("cpu"), 1e-5)

    @pytest.mark.ci
    def test_functions_that_use_float64_elsewhere(self):
        def f(x):
            places = F.max_pool1d(x, 2, return_indices=True)[1]
            return [x.digamma(), x.erfinv(), x.nanmean(), x.cumprod(1), places]

        x = mg.rand(2, 6)
        assert_same(back(mg.jit(f)(x.to("webgpu"))), f(x), 1e-5)

    def test_faults_leave_the_card_usable(self):
        x = there(np.arange(5))
        with pytest.raises(IndexError, match="-7 is out of range"):
            x[there([1, -7])]
        with pytest.raises(ZeroDivisionError):
            x // x
        assert x[there([-1])].item() == 4

    @pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
    def test_the_profiler_names_the_card(self, wrap):
        x, f = mg.randn(60, 60).to("webgpu"), wrap(lambda x: (x @ x).tanh())
        f(x)
        with mg.profile() as p:
            f(x)
        assert {row.backend for row in p.rows} == {"webgpu"}
        assert all(0 < row.seconds < 60 for row in p.rows)

    @pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "compiled"])
    def test_a_step_that_counts_on_the_cpu_is_profiled(self, wrap):
        w = mg.ones(40, device="webgpu", requires_grad=True)
        optimizer = mg.optim.Adam([w], lr=0.25)

        @wrap
        def step():
            optimizer.zero_grad()
            (3 * w).sum().backward()
            optimizer.step()

        with mg.profile() as p:
            step(), step()
        assert {row.backend for row in p.rows} == {"webgpu", mg.get_backend()}
        assert w.tolist() == pytest.approx([0.5] * 40, abs=1e-5)

    @pytest.mark.ci
    def test_kmeans(self):
        points = mg.data.iris().features.to("webgpu")
        found = mg.cluster.KMeans(3, n_init=4, random_state=0).fit(points)
        assert found.inertia_ == pytest.approx(78.8514, abs=1e-3)
        assert found.cluster_centers_.device == "webgpu"
        assert mg.equal(found.predict(points), found.labels_)
        again = mg.cluster.KMeans(3, init=found.cluster_centers_.cpu().double().numpy()).fit(points)
        assert mg.equal(again.labels_, found.labels_)

    @pytest.mark.ci
    def test_the_batch_runner(self):
        runners = [mg.BatchRunner("20 kB", device) for device in ("webgpu", "cpu")]
        for _ in range(23):
            sample = mg.randn(9, 9), mg.randn(9, 30), mg.randn(9, 1)
            for runner in runners:
                runner.append(*sample)
        assert_same(*(runner.run(dense.forward, reduce="mean") for runner in runners), 1e-5)
        assert runners[0].timings.chunks > 1
