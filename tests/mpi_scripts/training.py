"""Run by each rank: trains and averages, and saves what it ends with in the folder given."""

import sys

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import distributed as dist
from minigrad import nn


def build(seed):
    mg.manual_seed(seed)
    return nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 3))


def batches():
    """Batches of 15, 15 and 1, so that shares are unequal, and at last empty."""
    data = mg.data.TensorDataset(*mg.data.spirals(31))
    loader = mg.data.DataLoader(data, 15, shuffle=True, generator=mg.Generator().manual_seed(1))
    return [batch for _ in range(3) for batch in loader]


def optimizer_of(model):
    return mg.optim.SGD(model.parameters(), lr=0.3, momentum=0.9)


def train(compile):
    model = build(seed=dist.get_rank())
    dist.broadcast_parameters(model)
    optimizer, losses, traces = optimizer_of(model), [], []

    @compile
    def backward(x, y):
        traces.append(len(x))
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        return loss

    update = compile(lambda: optimizer.step())
    for x, y in batches():
        x, y = dist.shard(x), dist.shard(y)
        loss = backward(x, y)
        dist.average_gradients(model.parameters(), len(x))
        update()
        losses.append(dist.average(loss, len(x)).item())
    return {"weights": model.state_dict(), "losses": losses, "traces": len(traces)}


def odd_gradients(rank):
    both, first, neither = (mg.ones(2, 3, requires_grad=True) for _ in range(3))
    precise, frozen = mg.tensor(1.0, mg.float64, requires_grad=True), mg.ones(2)
    loss = (both.T * mg.arange(6.0).view(3, 2)).sum() * (rank + 1) + precise * (1 + 2**-40)
    (loss + first.sum() if rank == 0 else loss).backward()
    half = mg.tensor(1.0, mg.bfloat16, requires_grad=True)
    (half * (rank + 1)).backward()
    parameters = [both, first, neither, precise, half, frozen]
    dist.average_gradients(parameters, 3 if rank == 0 else 1)
    return [p.grad for p in parameters]


def buffers(rank):
    norm = nn.BatchNorm1d(2)
    norm.register_buffer("mask", mg.tensor([[rank == 0, False], [True, rank == 1]]).T)
    norm.register_buffer("scale", mg.tensor(rank + 0.5, mg.bfloat16))
    for _ in range(rank + 1):
        norm(mg.randn(4, 2) + rank)
    before = {name: x.clone() for name, x in norm.state_dict().items()}
    dist.broadcast_parameters(norm)
    return {"before": before, "after": norm.state_dict()}


def shares():
    rows = mg.arange(5)
    return [
        dist.shard(rows).tolist(),
        dist.shard(rows.numpy()).tolist(),
        [x.item() for (x,) in dist.shard(mg.data.TensorDataset(rows))],
        dist.shard(rows, drop_last=True).tolist(),
    ]


if __name__ == "__main__":
    mg.set_num_threads(6)
    dist.init()
    dist.init()
    rank, threads = dist.get_rank(), mg.get_num_threads()
    mg.set_num_threads(1)
    dist.print_once("ranks:", dist.get_world_size())
    results = {"threads": threads, "shares": shares()}
    for backend in ("reference", "fast"):
        with mg.backend(backend):
            results[backend] = {
                "eager": train(lambda f: f),
                "compiled": train(mg.jit),
                "gradients": odd_gradients(rank),
                "buffers": buffers(rank),
            }
    mg.save(results, f"{sys.argv[1]}/{rank}.safetensors")
