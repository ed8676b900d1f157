"""Interrupts, threads, absurd sizes, and cells that are run again and again."""

import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as mg
import minigrad.nn.functional as F
import minigrad_fast
from minigrad import nn, optim
from minigrad.compiler.composite import composite
from minigrad.core.state import state


def eager(function):
    return function


def adam(parameters):
    return optim.Adam(parameters, lr=0.1)


def sgd_in_groups(parameters):
    return optim.SGD([{"params": p} for p in parameters], lr=0.1, momentum=0.9)


class Training:
    """It draws nothing from the global generator, so every one that is made runs alike."""

    def __init__(self, wrapper, make=adam, width=2, steps=0):
        normal = np.random.default_rng(0).standard_normal
        w, b, x = (mg.tensor(normal(shape)) for shape in [(width, width), width, (width, width)])
        self.parameters = [nn.Parameter(w), nn.Parameter(b)]
        self.optimizer = optimizer = make(self.parameters)
        (w, b), self.batch = self.parameters, (x, x.tanh())

        @wrapper
        def step(x, y):
            optimizer.zero_grad()
            loss = F.mse_loss(F.linear(x, w, b), y)
            loss.backward()
            optimizer.step()
            return loss

        self.function = step
        for _ in range(steps):
            self.step()

    def step(self):
        return self.function(*self.batch)

    def numbers(self):
        """The parameters, and the optimizer's state for each."""
        return [
            (p.tolist(), {key: x.tolist() for key, x in self.optimizer.state.get(p, {}).items()})
            for p in self.parameters
        ]


# Interrupts


def lines_of(action, files="", stop_at=None):
    """The lines that `action` runs in files with such endings. At number `stop_at`: Ctrl-C."""
    lines, before = [], sys.gettrace()

    def follow(frame, event, argument):
        if event == "line":
            lines.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            if len(lines) - 1 == stop_at:
                raise KeyboardInterrupt
        return follow if frame.f_code.co_filename.endswith(files) else None

    gc.disable()  # a collection would add the lines of somebody's finalizer
    sys.settrace(follow)
    try:
        action()
    finally:
        sys.settrace(before)
        gc.enable()
    return lines


def interrupted_everywhere(make, files="", every_visit=False):
    """For each line of a step: (where, a training that was interrupted there).

    Without `every_visit`, a line that runs many times is interrupted at its last.
    """
    make().step()  # fills the caches, so that each later step runs the same lines
    lines = lines_of(make().step, files)
    assert len(lines) > 30
    for i in range(len(lines)) if every_visit else {x: i for i, x in enumerate(lines)}.values():
        training, own = make(), dict(vars(state))
        try:
            with pytest.raises(KeyboardInterrupt) as caught:  # a notebook keeps the traceback too
                lines_of(training.step, files, stop_at=i)
            yield lines[i], training
        finally:
            caught = caught.type
            vars(state).clear()
            vars(state).update(own)


def check_whole(make, **options):
    """After an interrupt the step has happened or it has not, and the next one is right."""
    expected = make()
    history = [expected.numbers()]
    for _ in range(2):
        expected.step()
        history.append(expected.numbers())
    outcomes = set()
    for where, training in interrupted_everywhere(make, **options):
        assert (state.muted, state.level, state.staging) == (0, 1, None), where
        assert training.numbers() in history[:2], where
        done = history.index(training.numbers())
        training.step()
        assert training.numbers() == history[done + 1], where
        outcomes.add(done)
    assert outcomes == {0, 1}


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("make", "steps"), [pytest.param(adam, 1, marks=pytest.mark.ci), (sgd_in_groups, 0)]
)
def test_an_interrupt_at_any_line_leaves_a_whole_model(make, steps, backend):
    check_whole(lambda: Training(eager, make, steps=steps))


@pytest.mark.sweep(2)
def test_an_interrupt_at_any_line_of_a_compiled_step_leaves_a_whole_model(backend):
    training = Training(mg.jit, steps=3)
    tensors = [p.data for p in training.parameters]
    tensors += [x for entry in training.optimizer.state.values() for x in entry.values()]
    saved = [x.clone() for x in tensors]

    def rewound():  # quicker than compiling again for each line
        for x, old in zip(tensors, saved, strict=True):
            x.copy_(old * 1)
        return training

    check_whole(rewound)


@pytest.mark.ci
@pytest.mark.parametrize("make", [adam, sgd_in_groups])
@pytest.mark.parametrize("steps", [0, 1])
def test_an_interrupt_at_every_visit_to_every_line_leaves_a_whole_model(make, steps):
    check_whole(lambda: Training(eager, make, steps=steps), every_visit=True)


@pytest.mark.ci
def test_an_interrupt_while_a_step_is_compiled_leaves_a_whole_model():
    files = ("contextlib.py", "jit.py", "entry.py", "recording.py", "staging.py", "optimizer.py")
    check_whole(lambda: Training(mg.jit, sgd_in_groups), files=files)


@pytest.mark.ci
def test_an_interrupt_while_a_composite_is_compiled():
    def cold(parameters):
        optimizer = optim.SGD(parameters, lr=0.1)
        optimizer._update = composite(optimizer._update.__wrapped__)
        return optimizer

    def with_a_new_layer(step):
        return lambda x, y: step(composite(mg.neg)(x.clone().requires_grad_()), y)

    files = ("contextlib.py", "composite.py", "staging.py")
    check_whole(lambda: Training(with_a_new_layer, cold), files=files)


def test_a_second_interrupt_is_not_held_back():
    def impatient(*arguments, **settings):
        raise KeyboardInterrupt

    training = Training(eager)
    training.optimizer._update = impatient
    with pytest.raises(KeyboardInterrupt):
        training.step()
    assert mg.is_grad_enabled()


CELL = """
import minigrad as mg
model = mg.nn.Sequential(*(mg.nn.Linear(300, 300) for _ in range(8)))
optimizer, x = mg.optim.Adam(model.parameters()), mg.randn(4, 300)

@{wrapper}
def step(x):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()

def steps_taken():
    (count,) = {{optimizer.state[p]["step"].item() for p in model.parameters()}}
    return count

step(x), step(x), step(x)
print("training", flush=True)
while True:
    step(x)
"""


@pytest.mark.ci
@pytest.mark.parametrize("wrapper", ["(lambda f: f)", "mg.jit"])
def test_interrupting_a_real_kernel(wrapper):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(startup_timeout=120)
    try:
        reply = client.execute_interactive(
            CELL.format(wrapper=wrapper),
            output_hook=lambda note: note["msg_type"] == "stream" and manager.interrupt_kernel(),
            stop_on_error=False,
            timeout=120,
        )
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        after = "count = steps_taken(); step(x); assert steps_taken() == count + 1"
        after = f"assert mg.is_grad_enabled(); {after}"
        assert client.execute_interactive(after, timeout=120)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


# Threads


@pytest.fixture
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.sweep(3)
@pytest.mark.usefixtures("frequent_switches")
@pytest.mark.parametrize("wrappers", [(eager, eager), (eager, mg.jit), (mg.jit, mg.jit)])
def test_threads_train_at_once_as_each_would_alone(wrappers, backend):
    def train(wrapper, meet):
        with mg.backend(backend):
            training, seen = Training(wrapper, width=70), []
            for _ in range(10):
                meet()
                seen.append(training.step().item())
                with mg.no_grad():
                    assert not (training.parameters[0] * 2).requires_grad
                seen.append(mg.vmap(mg.grad(lambda x: x.sin().sum()))(training.batch[0]).tolist())
            return seen, training.numbers()

    barrier = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(train, wrappers, [barrier.wait] * 2))
    assert together == [train(wrapper, lambda: None) for wrapper in wrappers]


@pytest.mark.parametrize("inside", [mg.no_grad, mg.jit, mg.grad, mg.vmap])
@pytest.mark.parametrize("wrapper", [eager, mg.jit])
def test_a_thread_trains_while_another_is_inside_a_trace(inside, wrapper):
    found = []

    def waiting(x):
        with ThreadPoolExecutor(1) as pool:
            found.append(pool.submit(lambda: Training(wrapper, steps=3).numbers()).result())
        return x.sum()

    inside(waiting)(mg.ones(2))
    assert found == [Training(wrapper, steps=3).numbers()]


# Sizes

HUGE = (2**24, 2**24)  # a petabyte of float32: more than a process can even address


@pytest.mark.parametrize(
    "make",
    [
        lambda: mg.zeros(HUGE),
        lambda: mg.ones(HUGE),
        lambda: mg.empty(HUGE),
        lambda: mg.randn(HUGE),
        lambda: mg.eye(HUGE[0]),
        lambda: mg.arange(2**48),
        lambda: nn.Linear(*HUGE),
        lambda: mg.ones(1).expand(HUGE) + 1,
        lambda: mg.ones(1).expand(HUGE).contiguous(),
        lambda: mg.ones(1).expand(HUGE[0], 1) @ mg.ones(1).expand(1, HUGE[1]),
        lambda: mg.jit(lambda x: x.expand(HUGE) + 1)(mg.ones(1)),
    ],
)
def test_an_impossible_allocation_is_a_memory_error(make, backend):
    with pytest.raises(MemoryError):
        make()
    assert mg.is_grad_enabled() and (mg.ones(500) * 2).sum().item() == 1000


@pytest.mark.ci
def test_more_than_two_to_the_31_elements(backend):
    count = 2**31 + 2**20
    x = np.zeros(count, np.float32)  # untouched pages take no memory
    x[[0, 2**31 - 1, 2**31, count - 1]] = [1, 2, 4, 8]
    assert mg.from_numpy(x).sum().item() == 15
    assert mg.from_numpy(x).argmax().item() == count - 1


@pytest.mark.ci
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_sum_of_a_huge_expanded_tensor_takes_little_memory(backend):
    code = """
import minigrad as mg
x = mg.tensor([1.0, 3.0]).repeat(512).expand(2**21 + 2**10, 1024)
assert x.sum().item() == 2 * x.numel() > 2**32
assert x.sum(0)[:2].tolist() == [len(x), 3 * len(x)]
peak = [line for line in open("/proc/self/status") if line.startswith("VmHWM")][0]
assert int(peak.split()[1]) < 500_000, peak
"""
    environment = os.environ | {"MINIGRAD_BACKEND": backend}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


# Leaks


@pytest.mark.sweep(4)
@pytest.mark.parametrize("wrapper", [eager, mg.jit])
def test_running_a_training_cell_50_times_leaks_nothing(wrapper, backend):
    """Each run makes a new model, optimizer and step, and so compiles anew."""

    def held_after(runs):
        for _ in range(runs):
            Training(wrapper, width=40, steps=3)
        gc.collect()
        sys._clear_type_cache()  # Python keeps up to 4,096 attribute names there
        return len(gc.get_objects()), minigrad_fast.memory_in_use()

    held_after(3)
    objects, pooled = held_after(1)
    tracemalloc.start()
    try:
        held_after(1)
        marks = [tracemalloc.get_traced_memory()[0]]
        for _ in range(2):
            after = held_after(50)
            marks.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert after[0] - objects < 50  # less than one for each run
    assert after[1] == pooled
    # A leak shows in both rounds. An old dict that moves its table seems to grow by it, but once.
    assert min(np.diff(marks)) < 40 * 40 * 8  # less than one weight matrix in 50 runs
