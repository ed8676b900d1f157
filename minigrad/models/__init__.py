"""Small models that train in seconds and are meant to be read."""

from minigrad.models.corpus import Corpus, Vocabulary
from minigrad.models.language import Bigram, GatedModel, LanguageModel, Transformer
from minigrad.models.lenet import LeNet5
from minigrad.models.training import held_out_loss, sample, train

__all__ = [
    "Bigram", "Corpus", "GatedModel", "LanguageModel", "LeNet5", "Transformer", "Vocabulary",
    "held_out_loss", "sample", "train",
]  # fmt: skip
