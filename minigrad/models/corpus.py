"""Text as a language model sees it: one long row of tokens, with its end held out for judging."""

from __future__ import annotations

import os
import random
from collections.abc import Iterable

from minigrad.api.creation import arange, tensor
from minigrad.api.random import randint
from minigrad.api.tensor import Tensor
from minigrad.core.spec import int64
from minigrad.data import first_names, read_text


class Vocabulary:
    """The distinct characters of a text, in order. A character's token is its position."""

    def __init__(self, text: str) -> None:
        self.characters = "".join(sorted(set(text)))
        self._tokens = {character: i for i, character in enumerate(self.characters)}

    def __len__(self) -> int:
        return len(self.characters)

    def __repr__(self) -> str:
        return f"Vocabulary({self.characters!r})"

    def encode(self, text: str) -> Tensor:
        """A token for each character."""
        if unknown := set(text) - self._tokens.keys():
            raise ValueError(f"the vocabulary has no token for {''.join(sorted(unknown))!r}")
        return tensor([self._tokens[character] for character in text], dtype=int64)

    def decode(self, tokens: Tensor | Iterable[int]) -> str:
        """The text of a row of tokens."""
        row = tokens.tolist() if isinstance(tokens, Tensor) else list(tokens)
        for token in row:
            if not 0 <= token < len(self):
                raise IndexError(f"token {token} is out of range for {len(self)} characters")
        return "".join(self.characters[token] for token in row)


class Corpus:
    """A text's `vocabulary`, and its tokens in two parts: `train`, and a share that is `held_out`.

    Give `shuffle_lines=True` for a list with one item to a line: the end of a sorted list is not
    like the rest of it. Blank lines and trailing spaces are dropped, and the shuffle is the same
    every time.
    """

    def __init__(self, text: str, held_out: float = 0.1, *, shuffle_lines: bool = False) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"Corpus takes one string, not a {type(text).__name__}: join a list with "
                "'\\n'.join(...), or read a file with Corpus.from_file(path)"
            )
        if not 0 < held_out < 1:
            raise ValueError(f"held_out must lie between 0 and 1, not {held_out}")
        if shuffle_lines:
            lines = [line.rstrip() for line in text.split("\n") if line.strip()]
            random.Random(0).shuffle(lines)
            text = "\n".join(["", *lines, ""])
        cut = round(len(text) * (1 - held_out))
        if min(cut, len(text) - cut) < 2:
            raise ValueError(
                f"a text of {len(text)} characters is too short to hold out {held_out} of it: "
                "each part needs two at least. For a file, use Corpus.from_file(path)."
            )
        self.vocabulary = Vocabulary(text)
        self.train = self.vocabulary.encode(text[:cut])
        self.held_out = self.vocabulary.encode(text[cut:])

    @classmethod
    def from_names(cls, held_out: float = 0.1) -> Corpus:
        """The first names that come with minigrad, shuffled, one to a line."""
        return cls("\n".join(first_names()), held_out, shuffle_lines=True)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        held_out: float = 0.1,
        *,
        shuffle_lines: bool = False,
        encoding: str | None = None,
    ) -> Corpus:
        """A text file, as `mg.data.read_text` reads it."""
        if not (text := read_text(path, encoding)).strip():
            raise ValueError(f"{path} holds no text")
        return cls(text, held_out, shuffle_lines=shuffle_lines)

    def batch(self, size: int, length: int) -> tuple[Tensor, Tensor]:
        """Random stretches of the training text [size, length], and the token after each token."""
        if not 0 < length < len(self.train):
            raise ValueError(
                f"cannot take stretches of {length} tokens, and the next, from a training text of "
                f"{len(self.train)}: use a longer text or a shorter context"
            )
        places = randint(len(self.train) - length, (size, 1)) + arange(length)
        return self.train[places], self.train[places + 1]

    def __repr__(self) -> str:
        return (
            f"<Corpus of {len(self.vocabulary)} characters: {len(self.train):,} tokens to train "
            f"on, {len(self.held_out):,} held out>"
        )
