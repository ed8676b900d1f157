"""What the tests of `jit` share."""

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import nn, optim
from tests.compiler.programs import assert_same


def as_in_eager(story):
    """Make a test of `story(wrapper)`, which returns all that it saw."""

    def test():
        outcomes = []
        for wrapper in (mg.jit, lambda f: f):
            mg.manual_seed(1)
            outcomes.append(story(wrapper))
        assert_same(*outcomes)

    return test


class Training:
    def __init__(self, wrapper, make=lambda p: optim.AdamW(p, lr=0.01)):
        layers = nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.2)
        self.model = model = nn.Sequential(*layers, nn.Linear(8, 3)).double()
        self.optimizer = optimizer = make(model.parameters())
        self.x, self.y, self.losses = mg.randn(16, 4).double(), mg.randint(3, (16,)), []

        @wrapper
        def step(x, y):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x), y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.3)
            optimizer.step()
            return loss

        self.step = step

    def run(self, steps=3, rows=16):
        self.losses += [self.step(self.x[:rows], self.y[:rows]) for _ in range(steps)]

    def weights(self):
        return {name: x.clone() for name, x in self.model.state_dict().items()}

    def outcome(self):
        grads = [p.grad for p in self.model.parameters() if p.grad is not None]
        return self.losses, self.weights(), grads
