"""Short passages of the kind that PyTorch's courses have, run under both libraries."""

import pytest

from tests.nn.against_torch import assert_same, libraries, normal


def same(*weights):
    """Give layers the same numbers under both libraries."""
    for p in weights:
        p.data.copy_(p.new_tensor(normal(*p.shape)))


def accuracy_by_topk(torch, nn, F):
    _, top = torch.tensor(normal(6, 3)).topk(1, dim=1)
    labels = torch.Tensor([0, 1, 2, 0, 1, 2]).type(torch.LongTensor)
    return torch.mean((top == labels.view(*top.shape)).type(torch.FloatTensor))


def a_validation_split(torch, nn, F):
    data = torch.utils.data
    examples = data.TensorDataset(torch.arange(10.0))
    part = data.DataLoader(examples, 2, sampler=data.SubsetRandomSampler([1, 4, 7]))
    loaders = part, data.DataLoader(examples, 4)
    return [sum(x.sum() for (x,) in loader) / len(loader.sampler) for loader in loaders]


def the_head_of_a_resnet(torch, nn, F):
    head = nn.Sequential(nn.Dropout2d(), nn.AdaptiveAvgPool2d((1, 1)), nn.Flatten())
    return head.eval()(torch.tensor(normal(2, 3, 5, 5)))


def a_decoder(torch, nn, F):
    decoder = nn.Sequential(nn.Linear(2, 12), nn.Unflatten(1, (3, 2, -1)), nn.Sigmoid()).double()
    same(*decoder.parameters())
    return decoder(torch.tensor(normal(4, 2)))


def cosine_similarities(torch, nn, F):
    table = torch.tensor(normal(5, 3))
    table[0] = 0
    unit = F.normalize(table, dim=-1)
    return torch.mv(unit, unit[2]), F.normalize(table, p=1, dim=0)


def a_step_of_q_learning(torch, nn, F):
    net = nn.Linear(3, 2).double()
    same(*net.parameters())
    states, actions = torch.tensor(normal(4, 3)), torch.LongTensor([[0], [1], [1], [0]])
    values = net(states).gather(1, actions)
    nn.SmoothL1Loss()(values, net(states).max(1).values.detach().unsqueeze(1) + 1).backward()
    nn.utils.clip_grad_value_(net.parameters(), 0.2)
    return net.weight.grad, net.bias.grad


def discounted_returns(torch, nn, F):
    return reversed(reversed(torch.arange(4.0)).cumsum(0))


@pytest.mark.parametrize(
    "passage",
    [
        accuracy_by_topk,
        a_validation_split,
        the_head_of_a_resnet,
        a_decoder,
        cosine_similarities,
        a_step_of_q_learning,
        discounted_returns,
    ],
)
def test_a_passage_gives_pytorchs_result(backend, passage):
    assert_same(*(passage(lib, lib.nn, lib.nn.functional) for lib in libraries()))
