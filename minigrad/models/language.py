"""Three ways to guess the next character: by counting pairs, by a gated scan, and by attention."""

from __future__ import annotations

import math

from minigrad import nn
from minigrad.api.ordering import bincount
from minigrad.api.tensor import Tensor
from minigrad.core.errors import ShapeError
from minigrad.models.corpus import Corpus
from minigrad.nn import functional as F


class LanguageModel(nn.Module):
    """From tokens [B, T] to scores [B, T, vocabulary_size] for the token that follows each.

    The scores at t may depend only on tokens up to t. `context` is the T that it is trained with.
    """

    def __init__(self, vocabulary_size: int, context: int) -> None:
        super().__init__()
        if min(vocabulary_size, context) < 1:
            raise ValueError(
                f"vocabulary_size and context must be at least 1, not {vocabulary_size} and "
                f"{context}"
            )
        self.vocabulary_size, self.context = vocabulary_size, context


class Bigram(LanguageModel):
    """The baseline: how often each character follows each other one in the training text.

    P(b after a) = (count[a, b] + smoothing) / (the sum of that over every b)
    """

    log_probabilities: Tensor

    def __init__(self, corpus: Corpus, smoothing: float = 1.0) -> None:
        size = len(corpus.vocabulary)
        super().__init__(size, context=1)
        if not 0 < smoothing < math.inf:
            raise ValueError(f"smoothing must be above 0, so no pair is impossible: {smoothing}")
        pairs = corpus.train[:-1] * size + corpus.train[1:]
        counts = bincount(pairs, minlength=size * size).reshape(size, size).float() + smoothing
        self.register_buffer("log_probabilities", (counts / counts.sum(1, keepdim=True)).log())

    def forward(self, tokens: Tensor) -> Tensor:
        """Look up each token's row."""
        return F.embedding(tokens, self.log_probabilities)


class GatedModel(LanguageModel):
    """A stack of `nn.GatedBlock`. The scan gives order, so it needs no table of positions."""

    def __init__(
        self,
        vocabulary_size: int,
        width: int = 64,
        depth: int = 2,
        context: int = 32,
        dropout: float = 0.1,
    ) -> None:
        super().__init__(vocabulary_size, context)
        self.embed = nn.Embedding(vocabulary_size, width)
        self.blocks = nn.ModuleList(nn.GatedBlock(width) for _ in range(depth))
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.RMSNorm(width)
        self.head = nn.Linear(width, vocabulary_size)

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, T] -> [B, T, vocabulary_size], for any T."""
        x = self.embed(tokens)  # [B, T, width]
        for block in self.blocks:
            x = block(self.dropout(x))
        scores: Tensor = self.head(self.norm(x))
        return scores


class TransformerBlock(nn.Module):
    """Each position gathers from those before it, and then two dense layers work on the result."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"a width of {width} cannot be shared among {heads} heads")
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.join_heads = nn.Linear(width, width)
        self.dense = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        """[B, T, width] -> [B, T, width]"""
        by_head = (*x.shape[:-1], self.heads, x.shape[-1] // self.heads)
        parts = self.query_key_value(self.attention_norm(x)).chunk(3, -1)
        q, k, v = (part.reshape(by_head).transpose(-3, -2) for part in parts)  # [B, heads, T, E]
        gathered = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.join_heads(gathered.transpose(-3, -2).reshape(x.shape)))
        y: Tensor = x + self.dropout(self.dense(x))
        return y


class Transformer(LanguageModel):
    """A causal transformer, with a learned vector for each position and norms before each part."""

    def __init__(
        self,
        vocabulary_size: int,
        width: int = 64,
        depth: int = 2,
        context: int = 32,
        dropout: float = 0.1,
        heads: int = 4,
    ) -> None:
        super().__init__(vocabulary_size, context)
        self.embed = nn.Embedding(vocabulary_size, width)
        self.position = nn.Embedding(context, width)
        self.blocks = nn.Sequential(
            *(TransformerBlock(width, heads, dropout) for _ in range(depth))
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary_size)

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, T] -> [B, T, vocabulary_size], for T up to `context`."""
        if tokens.ndim < 1 or tokens.shape[-1] > self.context:
            raise ShapeError(
                f"this Transformer takes tokens [B, T] with T up to {self.context}, "
                f"not {tokens.shape}"
            )
        x = self.embed(tokens) + self.position.weight[: tokens.shape[-1]]  # [B, T, width]
        scores: Tensor = self.head(self.norm(self.blocks(x)))
        return scores
