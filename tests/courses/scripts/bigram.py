"""A bigram model of words, twice: by counting pairs of letters, and by gradient descent."""

import torch
import torch.nn.functional as F

text = "maple alder aspen birch cedar elder hazel larch lime olive palm pear plane rowan"
words = text.split()
letters = [".", *sorted(set("".join(words)))]
number = {letter: i for i, letter in enumerate(letters)}
size = len(letters)

counts = torch.zeros((size, size), dtype=torch.int32)
xs, ys = [], []
for word in words:
    for first, second in zip("." + word, word + ".", strict=True):
        counts[number[first], number[second]] += 1
        xs.append(number[first])
        ys.append(number[second])
xs, ys = torch.tensor(xs), torch.tensor(ys)

table = (counts + 1).float()
table /= table.sum(1, keepdim=True)
log_likelihood = 0.0
for x, y in zip(xs, ys, strict=True):
    log_likelihood += torch.log(table[x, y])
print(f"counting: loss {-log_likelihood / xs.nelement():.6f}")

generator = torch.Generator().manual_seed(7)
W = torch.randn((size, size), generator=generator, requires_grad=True)
for step in range(30):
    logits = F.one_hot(xs, num_classes=size).float() @ W
    odds = logits.exp()
    probabilities = odds / odds.sum(1, keepdims=True)
    loss = -probabilities[torch.arange(len(ys)), ys].log().mean() + 0.01 * (W**2).mean()
    W.grad = None
    loss.backward()
    W.data += -20 * W.grad
    print(f"step {step}: loss {loss.item():.6f}")

for _ in range(3):
    word, current = "", 0
    while current := torch.multinomial(table[current], 1, True, generator=generator).item():
        word += letters[current]
    print("sample:", word)
