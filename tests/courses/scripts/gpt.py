"""A small GPT on letters, whose output layer is its embedding table."""

import math

import torch
import torch.nn as nn
from torch.nn import functional as F

torch.manual_seed(5)
text = "the tide comes in and the tide goes out, and the boats go up and down with it. " * 4
letters = sorted(set(text))
data = torch.tensor([letters.index(letter) for letter in text], dtype=torch.long)
CONTEXT, WIDTH, HEADS, STEPS = 8, 16, 2, 25


class Attention(nn.Module):
    def __init__(self, spelled_out):
        super().__init__()
        self.spelled_out = spelled_out
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("past", torch.tril(torch.ones(CONTEXT, CONTEXT)))

    def forward(self, x):
        B, T, C = x.size()
        q, k, v = (
            part.view(B, T, HEADS, C // HEADS).transpose(1, 2)
            for part in self.qkv(x).split(WIDTH, dim=2)
        )
        if self.spelled_out:
            scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
            scores = scores.masked_fill(self.past[:T, :T] == 0, float("-inf"))
            y = F.softmax(scores, dim=-1) @ v
        else:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(y.transpose(1, 2).contiguous().view(B, T, C))


class Block(nn.Module):
    def __init__(self, spelled_out):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = Attention(spelled_out)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(approximate="tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.ModuleDict(
            dict(
                tokens=nn.Embedding(len(letters), WIDTH),
                places=nn.Embedding(CONTEXT, WIDTH),
                blocks=nn.ModuleList([Block(True), Block(False)]),
                norm=nn.LayerNorm(WIDTH),
            )
        )
        self.head = nn.Linear(WIDTH, len(letters), bias=False)
        self.head.weight = self.body.tokens.weight
        self.apply(self.initialise)

    def initialise(self, module):
        if isinstance(module, (nn.Linear, nn.Embedding)):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.1)
        if isinstance(module, nn.Linear) and module.bias is not None:
            torch.nn.init.zeros_(module.bias)

    def forward(self, tokens, targets=None):
        places = torch.arange(tokens.size(1), device=tokens.device)
        x = self.body.tokens(tokens) + self.body.places(places)
        for block in self.body.blocks:
            x = block(x)
        logits = self.head(self.body.norm(x))
        if targets is None:
            return logits, None
        return logits, F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1))

    @torch.no_grad()
    def generate(self, tokens, count, top_k):
        for _ in range(count):
            logits = self(tokens[:, -CONTEXT:])[0][:, -1, :]
            best, _ = torch.topk(logits, top_k)
            logits[logits < best[:, [-1]]] = -float("inf")
            following = torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)
            tokens = torch.cat((tokens, following), dim=1)
        return tokens


def batch():
    starts = torch.randint(len(data) - CONTEXT, (8,))
    x = torch.stack([data[i : i + CONTEXT] for i in starts])
    return x, torch.stack([data[i + 1 : i + CONTEXT + 1] for i in starts])


model = GPT()
print(sum(p.numel() for p in model.parameters()), "parameters")
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95))
for step in range(STEPS):
    for group in optimizer.param_groups:
        group["lr"] = 1e-2 * min((step + 1) / 3, 1 - step / (2 * STEPS))
    optimizer.zero_grad(set_to_none=True)
    for _ in range(2):  # gradients add up over two half batches
        _, loss = model(*batch())
        (loss / 2).backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    print(f"step {step}: loss {loss.item():.6f}, gradient norm {norm:.3f}")

model.eval()
sample = model.generate(data[None, :3], 20, top_k=3)[0].tolist()
print("sample:", "".join(letters[i] for i in sample))
