"""Expressions that use each tensor function with odd arguments. `m` is the library."""

import numpy as np

DTYPES = ("float32", "float64", "int64", "int32", "uint8", "bool")
SHAPES = ((), (0,), (1,), (4,), (3, 3), (2, 0), (1, 3), (2, 3, 4))


def lines(text):
    return [code.strip() for line in text.strip().splitlines() for code in line.split(";")]


def data(shape, dtype, seed=0):
    """Halves between -2 and 2, so that zeros and ties are common."""
    values = np.random.default_rng(seed).integers(-4, 5, shape)
    if dtype in ("uint8", "bool"):
        values = abs(values) // (1 + (dtype == "bool"))
    return np.asarray(values / 2 if "float" in dtype else values, dtype)


UNARY = lines("""
    m.exp(x); m.log(x); m.log1p(x); m.log2(x); m.log10(x); m.expm1(x); m.sqrt(x); m.rsqrt(x)
    m.square(x); m.abs(x); abs(x); m.neg(x); -x; m.sign(x); m.sin(x); m.cos(x); m.tanh(x)
    m.sigmoid(x); m.erf(x); m.floor(x); m.ceil(x); m.round(x); m.relu(x); m.reciprocal(x); ~x
    (x / 7).round(decimals=2); (x * 7.0).round(decimals=-1)
    (1 / x).isnan(); (1 / x).isinf(); m.isfinite(x / x); x.isnan(); x.isinf(); x.isfinite()
    x + 2; 2 - x; x * 0.5; x / 2; 2 / x; x % 3; x % -1.5; x * True; x + 300
    x.detach() // 2; x.detach() // -0.5; 7 // (x * x + 1).detach(); 7.5 % (x * x + 1).detach()
    x ** 2; x ** 3; x ** 0; x ** 1; x ** 0.5; x ** -1.0; x ** -2.0; x ** 2.5; x ** 4; x ** -1
    2 ** x.abs(); 0.5 ** x; m.pow(x, 2); x.pow(2.0); x.tan(); x.logical_not()
    x == 1; x != 0.5; x < 0.5; x <= 1; 1 > x; x >= 0; x.eq(1); x < 200; x == None
    x & 1; x | True; x ^ 3; np.float64(2) * x; x * np.int64(2); x + np.float32(0.5)
    x.clamp(-1, 1); x.clamp(min=0); m.clamp(x, max=0.5); x.clamp(1, 0); x.clamp(); x.clip(0, 1)
    x.masked_fill(x > 0, 2); x.masked_fill(x > 0, -inf); x.masked_fill(x > 0, 1.5)
    x.masked_fill(x > 0, m.tensor(3.0)); x.masked_fill(x.long(), 1); x.masked_fill(x > 0, 300)
    m.where(x > 0, x, 0); m.where(x > 0, 1.0, x); m.where(x > 0, 1, 0); m.where(x > 0, 1, 0.5)
    m.where(x > 0); x.where(x > 0, 2); x.nonzero(); m.nonzero(x, as_tuple=True)
    x.float(); x.double(); x.long(); x.int(); x.bool(); x.to(m.float64); x.to("cpu", m.long)
    x.type(m.float32); x.type_as(m.zeros(1).double()); x.cpu(); x.clone(); x.detach(); x.data
    x.item(); x.tolist(); len(x); list(x); x.size(); x.size(-1); x.shape; x.ndim; x.dim()
    x.numel(); x.nelement(); bool(x.detach()); float(x.detach()); int(x.detach()); 1 in x
    x.is_leaf; (x * 2).is_leaf; x.requires_grad; x.grad_fn is None; x.is_floating_point()
    f"{x.sum():.2f}"; f"{x.sum()}"; x.detach().numpy().tolist(); x.numpy().shape; x.element_size()
    m.zeros_like(x); m.ones_like(x, dtype=m.long); m.full_like(x, 2.5); m.empty_like(x).shape
    m.tensor(x); m.as_tensor(x); m.as_tensor(x, dtype=m.float64); m.rand_like(x).shape
""")

REDUCTIONS = [
    f"x.{name}({arguments})"
    for names, options in [
        (
            "sum mean var std amax amin all any",
            "; 0; -1; 2; 1, keepdim=True; (0, -1); [1]; (0, 0); dim=(0, 1), keepdims=True; axis=0",
        ),
        ("prod max min argmax argmin", "; 0; -1; 2; 1, True; dim=0, keepdim=True"),
        ("logsumexp", "0; -1; (0, 1); 1, True"),
        ("cumsum softmax log_softmax", "0; -1; dim=1; 0, dtype=m.float64"),
        ("sum mean prod", "dtype=m.float64; 0, dtype=m.float32"),
        ("var std", "False; 0, False; 0, unbiased=False; -1, correction=0.5; correction=0"),
        ("norm", "; 1; 2, 0; 3; inf; -inf; 0; 0.5; 1.5; 'fro'; dim=-1, keepdim=True; dim=(0, 1)"),
        ("sort argsort", "stable=True; dim=0, stable=True; descending=True, stable=True"),
    ]
    for name in names.split()
    for arguments in lines(options)
] + lines("""
    x.any(()); x.all([]); x.norm(dtype=m.float64); (x.detach() / x.detach()).norm(0)
    x.sum(()); x.sum(dim=None); x.detach().sum(dtype=m.int32); x.argmax(keepdim=True)
    m.max(x, 0).values; (x * x + 1.0).norm(-1); x.detach().unique(return_counts=True)
    x.detach().unique(); x.detach().unique(return_inverse=True)
    x.min(-1).indices; x.bincount(); x.abs().bincount(minlength=7)
    m.bincount(x.abs(), x * 0.5); m.bincount(x.abs(), x); m.histogram(x.detach(), 4)
    m.histogram(x.detach(), 3, range=(-1.0, 1.0), density=True)
    m.histogram(x.detach(), m.tensor([-1, 0, 2], dtype=x.dtype), weight=x.detach())
""")

# PyTorch leaves the order of ties in topk open, so these get an input without any.
UNTIED = lines("""
    x.topk(1); x.topk(2, 0); m.topk(x, 2, largest=False); x.topk(0); x.topk(9); x.topk(k=1, dim=-2)
""")

SHAPING = lines("""
    x.reshape(-1); x.reshape(1, -1); m.reshape(x, (-1, 2)); x.reshape(()); x.reshape(-1, -1)
    x.view(-1); x.view(2, -1); x.view((3, 1, -1)); x.view(0, -1); x.view_as(x.flatten())
    x.transpose(0, -1).view(-1); x.transpose(0, -1).reshape(-1); x.T.contiguous().view(-1)
    x.flatten(); x.flatten(1); m.flatten(x, 0, 1); x.flatten(-2, -1); x.flatten(1, 0)
    x.squeeze(); x.squeeze(0); x.squeeze(-1); x.squeeze((0, 1)); x.squeeze(())
    x.unsqueeze(0); x.unsqueeze(-1); x.unsqueeze(2); x.unsqueeze(-3)
    x.transpose(0, 1); x.transpose(-1, 0); x.t(); x.T; x.permute(2, 0, 1); x.permute((-1, 0))
    x.squeeze(np.int64(0)); x.roll(np.int64(1), np.int64(0)); x.sum(np.int64(0)); (x * 2).detach_()
    x.permute(0, 0); x.T.is_contiguous(); x[..., ::2].is_contiguous(); x[None].mT
    x.expand(2, 3); x.expand(-1, 3); x.expand(2, -1, -1); x.expand(0); x.expand((2, *x.shape))
    x.expand_as(m.zeros(3, 3)); x.repeat(2); x.repeat(2, 3); x.repeat((1, 0, 2))
    x.repeat(2, 1, 1, 2)
    m.cat([x, x]); m.cat((x, x * 2), -1); m.cat([x], 1); m.cat([x, x.double()]); m.cat([])
    m.cat([m.tensor([]), x]); m.cat([x, x.T], dim=1); m.cat([x] * 260)[-3:]
    m.stack([x, x * 2]); m.stack((x, x), -1); m.stack([x], 2); m.stack([x, x.long()])
    x.split(2); x.split(1, -1); x.split([1, 2], 1); x.split(0); m.split(x, [0, 4], dim=-1)
    x.chunk(2); x.chunk(3, -1); x.chunk(7); x.chunk(0); x.unbind(); x.unbind(-1)
    x.narrow(0, 1, 2); x.narrow(-1, -1, 1); x.flip(0); m.flip(x, (0, -1)); x.flip([]); x.flip(0, 0)
    x.roll(1); x.roll(-5, 0); x.roll((1, 2), (0, -1)); m.roll(x, shifts=1, dims=1); x.roll((1, 2))
    x.tril(); x.triu(); x.tril(-1); m.triu(x, diagonal=1); x.tril(9)
    x.gather(0, m.zeros_like(x).long()); x.gather(1, m.tensor([[2, 0, 2, 1]]))
    m.gather(x, -1, x.argsort(stable=True)); x.gather(0, m.tensor([-1])); x.gather(0, m.tensor([4]))
    m.einsum("ii", x); m.einsum("ii->i", x); m.einsum("ij->ji", x); m.einsum("...j->...", x)
    m.einsum("...", x); m.einsum("ji", x); m.einsum("i...k->k...", x); m.einsum("i->j", x)
    x.diagonal(); x.diagonal(1, -1, 0); x.diagonal(-2); x.diagonal(9); x.T.diagonal(-1); x.diag()
    x.diag(1); x.diag(-2); x.reshape_as(x.T); x.new_zeros(2, 3); x.new_ones((2,))
    x.new_full((2,), 3); x.new_tensor([1, 0]); x.lerp(x * x, 0.25); x.clone().zero_()
    x.repeat_interleave(2); x.repeat_interleave(0); x.repeat_interleave(3, dim=-1)
    x.repeat_interleave(m.tensor([1, 0, 2]), 0); x.masked_select(x > 0); x.clone().exp_()
    x.masked_select(m.tensor([[True], [False], [True]]))
    x.view(size=(-1,)); x.expand(size=(3, 3)); x.repeat(repeats=(1, 2, 1)); reversed(x[None])
    x.unflatten(-1, (1, -1)); m.unflatten(x, 0, (2, 2)); x.lerp(x * x, 0.75); x.lerp(x * x, x)
""")

# PyTorch has rules of its own for 0-d and empty tensors in these, which minigrad refuses.
SCATTERING = lines("""
    x.index_select(0, m.tensor([0, 0])); x.index_select(-1, m.tensor(2))
    x.index_select(0, m.tensor([-1])); x.scatter(0, m.tensor([9]), 1)
    x.scatter(0, m.tensor([-1]), 1)
    x.scatter(-1, x.argsort(stable=True), x * x); x.scatter(1, m.tensor([[2], [0]]), 1)
    x.clone().scatter_(0, m.tensor([[0, 2]]), value=1); x.scatter_add(0, (x > 0).long(), x * x)
    x.index_add(0, m.zeros(len(x)).long(), x * x); x.index_add(-1, m.tensor([2, 2]), x[..., :2])
""")

BINARY = lines("""
    x + y; x - y; x * y; x / y; x == y; x != y; x < y; x >= y; x & y; x | y; x ^ y
    x ** (y * 1.0); x.long() ** y.long(); x.logical_and(y); x.logical_or(y)
    x % y.masked_fill(y == 0, 1); x.detach() // y.detach().masked_fill(y == 0, 1)
    m.div(x, y.masked_fill(y == 0, 1), rounding_mode="trunc")
    m.div(x, y.masked_fill(y == 0, 1), rounding_mode="floor")
    m.add(x, y, alpha=2); m.sub(x, y, alpha=0.5); m.maximum(x, y); m.minimum(x, y); m.max(x, y)
    x.min(y); m.where(x > 0, x, y); x.clamp(min=y); x.clamp(max=y); m.equal(x, y)
    m.allclose(x, y, atol=2); m.isclose(x, y, rtol=0.5); m.stack([x, y])
    x.clone().add_(y); x.clone().sub_(y, alpha=2); x.clone().mul_(y); x.clone().div_(y)
    x.clone().copy_(y); x.double().clone().fill_(y); x.clone().masked_fill_(y > 0, 1)
    x.addcmul(x, y, value=2); x.clone().addcdiv_(x, y.double() + 9, value=0.5)
""")

PRODUCTS = lines("""
    x @ y; m.mv(x, y); m.mm(x, y); m.bmm(x, y); m.dot(x, y); m.outer(x, y)
    m.einsum("ij,jk->ik", x, y); m.einsum("...j,...j->...", x, y); m.einsum("bij,bjk", x, y)
    m.einsum("i,j", [x, y]); m.einsum("ij,jk,kl->li", x, y, y); m.einsum(",...", x, y)
""")

CREATION = lines("""
    m.tensor(1); m.tensor(1.5); m.tensor(True); m.tensor([]); m.tensor([[], []]); m.tensor([1, 2.5])
    m.tensor([True, 2]); m.tensor([[1, 2], [3]]); m.tensor("a"); m.tensor(None); m.tensor(range(3))
    m.tensor((1, 2), dtype=m.float64); m.tensor([1.7, -1.7], dtype=m.long); m.tensor([2**63])
    m.tensor([np.float64(1)]); m.tensor([np.float32(1), 2.0]); m.tensor(np.int32(1))
    m.tensor([m.tensor(1.0), m.tensor(2.0)]); m.tensor([m.tensor(1), 2]); m.tensor([1e300])
    m.tensor([m.tensor(1.0), 2]); m.tensor([m.tensor([1.0]), m.tensor([2.0])])
    m.tensor([np.ones(2), np.ones(2)]); m.tensor([0.1], dtype=m.double)
    m.tensor([inf], dtype=m.long)
    m.tensor([300], dtype=m.uint8); m.tensor([2**40], dtype=m.int32)
    m.tensor([1], requires_grad=True); m.tensor([1], dtype=m.float, requires_grad=True)
    m.Tensor([1, 2]); m.Tensor(); m.Tensor(2, 3).shape; m.Tensor(np.ones(2)); m.Tensor(1.5)
    m.as_tensor([1, 2]); m.as_tensor(np.ones(2)); m.as_tensor(np.ones(2), dtype=m.float32)
    m.from_numpy(np.arange(6).reshape(2, 3).T); m.from_numpy([1]); m.from_numpy(np.array(1.5))
    m.zeros(2, 3); m.zeros((2, 0)); m.zeros([]); m.zeros(-1); m.zeros(2.0); m.ones(size=(2,))
    m.ones(2, dtype=m.bool); m.ones(2, dtype=int); m.ones(2, dtype=float); m.empty(2, 3).shape
    m.zeros(m.tensor(2)); m.zeros(np.int64(2), 1); m.zeros(2, device="cpu", requires_grad=True)
    m.full((2,), 1); m.full((2,), 1.5); m.full([2], True); m.full((), -0.0); m.full((2,), -inf)
    m.full((2,), 1.5, dtype=m.long); m.full((2,), 300, dtype=m.uint8)
    m.full((2,), inf, dtype=m.long)
    m.full((2,), m.tensor(3.0)); m.eye(3); m.eye(2, 3, dtype=m.long); m.eye(0); m.eye(-1)
    m.arange(5); m.arange(0); m.arange(2, 5); m.arange(5, 0, -2); m.arange(0, 1, 0.1); m.arange(3.0)
    m.arange(0, 5, 0); m.arange(5, 0); m.arange(3, dtype=m.float64); m.arange(end=3)
    m.arange(0, inf)
    m.arange(m.tensor(3)); m.arange(start=1, end=4, step=2); m.arange(-5, 5, 0.25)
    m.arange(np.int64(3))
    m.linspace(0, 1, 5); m.linspace(1, -1, steps=1); m.linspace(0, 1, 0); m.linspace(0, 1, -1)
    m.linspace(0, 10, 4, dtype=m.long); m.rand(2, 3).shape; m.randn(()).shape; m.randn(0, 2)
    m.rand(2, dtype=m.double) * 0; m.randn(2, dtype=m.long); m.randint(1, (2,))
    m.randint(3, 4, (2,))
    m.randint(high=1, size=(2,)); m.randint(low=2, high=3, size=[1]); m.randint(3, 3, (1,))
    m.randint(0, 1, (2,), dtype=m.float32); m.randperm(0); m.randperm(6).sort().values
    m.randint_like(m.ones(2), 1); m.randint_like(m.ones(2), 3, 4); m.randn_like(m.ones(2)).shape
    m.multinomial(m.tensor([0.0, 2.0]), 3, True)
    m.multinomial(m.tensor([[0.0, 1.0], [3.0, 0.0]]), 1)
    m.multinomial(m.tensor([-1.0, 2.0]), 1); m.multinomial(m.zeros(2), 1)
    m.multinomial(m.ones(2), 3)
    m.randint(300, (2,), dtype=m.uint8); m.ones(2).var(unbiased=True, correction=0)
    m.full((2,), m.tensor(1.0).double()); m.full((2,), m.tensor(1).int())
    m.Tensor(np.int64(2)).shape; m.Tensor(True); m.Tensor(m.arange(2)); m.Tensor((1.0, 2.0))
    m.Tensor(x := m.ones(2)).zero_(), x; m.Tensor(a := np.ones(2, "f")).zero_(), a.tolist()
    m.autograd.grad(m.Tensor(x := m.ones(2, requires_grad=True)).sum(), x)
    (x := m.ones(1)).to(m.float32, True) is x, x.to("cpu", m.float32, False, True) is x
    m.lerp(m.tensor([1e8]), m.ones(1), 1.0); m.lerp(m.tensor([1e8]), m.ones(1), m.ones(1))
    m.histogram(m.arange(4.0), np.int64(2)); m.manual_seed(-1).initial_seed()
    m.arange(0.0, 4.0, 2.0, dtype=m.long); m.zeros(50000).uniform_(1000, 1001).max() < 1001
    m.device("cpu").type; str(m.zeros(1).device); m.zeros(1).device == m.device("cpu"); m.pi; m.inf
""")

# Mistakes that would give a plausible wrong answer if they were let through.
REFUSED = lines("""
    x.sum(0, 1); x.mean(1, -1); x.amax(0, 1); x.max(0, 1); x.argmax(0, 1); x.argmax(None, 1)
    x.var(0, 1); x.std(0, 1); x.norm(2, 0, 1); x.logsumexp(0, 1); x.any(0, 1); x.max(x, True)
    x.sum(0, m.float64); x.prod(0, m.float64); x.flip(); x.tril(0.5); x.isclose(x, rtol=-1.0)
    m.reshape(x, (9,), shape=(1, 9)); m.zeros(2, size=(3,)); m.rand(2, size=(3,))
    x.scatter(1, m.tensor([[0]]), 1.0, value=2.0); m.randn(2, generator=3)
    x.to(m.uint8).clamp(0, 300); x.int().clamp(min=2**40); m.where(x > 0, x.to(m.uint8), 300)
    x.to(m.uint8) ** 256; m.nn.functional.pad(x.to(m.uint8), (1, 1), value=300)
    m.randperm(300, dtype=m.uint8); m.randint(5, (2,), dtype=m.bool)
    m.histogram(x.detach(), [0, 1]); m.histogram(x.detach(), m.arange(2.0), range=(0, 5))
    m.histogram(x.detach(), 2, weight=m.ones(2)); m.nn.functional.one_hot(m.arange(2), 3.5)
    m.nn.BatchNorm1d(3, eps=-1)(x)
""")
