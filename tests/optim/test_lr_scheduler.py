import copy
import pickle

import pytest

import minigrad as mg
from minigrad.optim import lr_scheduler
from tests.nn.against_torch import libraries

SCHEDULES = {
    "step": lambda s, optimizer, **options: s.StepLR(optimizer, 3, 0.5, **options),
    "cosine": lambda s, optimizer, **options: s.CosineAnnealingLR(optimizer, 4, 0.01, **options),
    "lambda": lambda s, optimizer, **options: s.LambdaLR(
        optimizer, [lambda epoch: epoch / 4, lambda epoch: 0.9**epoch], **options
    ),
}
schedules = pytest.mark.parametrize("name", SCHEDULES)


def optimizer_of(lib):
    a, b = lib.nn.Linear(1, 1).parameters()
    return lib.optim.SGD([{"params": [a]}, {"params": [b], "lr": 0.3}], lr=0.1)


def rates(schedule, epochs):
    seen = []
    for _ in range(epochs):
        assert schedule.get_last_lr() == [group["lr"] for group in schedule.optimizer.param_groups]
        seen += schedule.get_last_lr()
        schedule.optimizer.step()
        schedule.step()
    return seen


@schedules
def test_rates_and_state_dict_follow_pytorch(name):
    def run(lib):
        make, optimizer = SCHEDULES[name], optimizer_of(lib)
        schedule = make(lib.optim.lr_scheduler, optimizer)
        seen = rates(schedule, 14)
        optimizer.param_groups[0]["lr"] = 0.7
        schedule.step()
        seen += rates(schedule, 3)
        resumed = make(lib.optim.lr_scheduler, optimizer, last_epoch=schedule.last_epoch)
        return seen + rates(resumed, 6), schedule.state_dict()

    (ours, our_state), (theirs, their_state) = map(run, libraries())
    assert ours == pytest.approx(theirs, rel=1e-12)
    assert our_state == their_state | {"_last_lr": pytest.approx(their_state["_last_lr"])}


@schedules
def test_a_saved_schedule_continues(name):
    first, second = (SCHEDULES[name](lr_scheduler, optimizer_of(mg)) for _ in range(2))
    rates(first, 5)
    second.optimizer.load_state_dict(first.optimizer.state_dict())
    second.load_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
    third = copy.deepcopy(first)
    assert rates(first, 5) == rates(second, 5) == rates(third, 5)


def test_bad_input_is_named():
    optimizer = optimizer_of(mg)
    with pytest.raises(TypeError, match="not a Linear"):
        lr_scheduler.StepLR(mg.nn.Linear(1, 1), 1)
    with pytest.raises(ValueError, match="T_max"):
        lr_scheduler.CosineAnnealingLR(optimizer, 0)
    with pytest.raises(KeyError, match="state_dict"):
        lr_scheduler.StepLR(optimizer, 1, last_epoch=3)
    with pytest.raises(ValueError, match="1 lr_lambdas for 2"):
        lr_scheduler.LambdaLR(optimizer, [abs])
    schedule = lr_scheduler.LambdaLR(optimizer, abs)
    with pytest.raises(ValueError, match="lr_lambdas"):
        schedule.load_state_dict(lr_scheduler.StepLR(optimizer, 1).state_dict())
    optimizer.add_param_group({"params": [mg.ones(1)]})
    with pytest.raises(ValueError, match="add_param_group"):
        schedule.step()
    assert schedule.last_epoch == 0
