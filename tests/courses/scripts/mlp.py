"""Predict a letter from the three before it: embeddings, one hidden layer, and no optimizer."""

import torch
import torch.nn.functional as F

text = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
letters = [".", *sorted(set(text) - {" "})]
CONTEXT, WIDTH, HIDDEN = 3, 6, 32

contexts, targets = [], []
for word in text.split():
    window = [0] * CONTEXT
    for letter in word + ".":
        contexts.append(window)
        targets.append(letters.index(letter))
        window = [*window[1:], targets[-1]]
X, Y = torch.tensor(contexts), torch.tensor(targets)

generator = torch.Generator().manual_seed(11)
C = torch.randn((len(letters), WIDTH), generator=generator)
W1 = torch.randn((CONTEXT * WIDTH, HIDDEN), generator=generator) * (CONTEXT * WIDTH) ** -0.5
W2 = torch.randn((HIDDEN, len(letters)), generator=generator) * 0.01
b2 = torch.zeros(len(letters))
gain, shift = torch.ones((1, HIDDEN)), torch.zeros((1, HIDDEN))
running_mean, running_std = torch.zeros((1, HIDDEN)), torch.ones((1, HIDDEN))
parameters = [C, W1, W2, b2, gain, shift]
print(sum(p.nelement() for p in parameters), "parameters")
for p in parameters:
    p.requires_grad = True

for step in range(40):
    batch = torch.randint(0, X.shape[0], (32,), generator=generator)
    before = C[X[batch]].view(-1, CONTEXT * WIDTH) @ W1
    mean, std = before.mean(0, keepdim=True), before.std(0, keepdim=True)
    with torch.no_grad():
        running_mean = 0.9 * running_mean + 0.1 * mean
        running_std = 0.9 * running_std + 0.1 * std
    logits = torch.tanh(gain * (before - mean) / std + shift) @ W2 + b2
    logits.retain_grad()
    loss = F.cross_entropy(logits, Y[batch])

    for p in parameters:
        p.grad = None
    loss.backward()

    by_hand = F.softmax(logits, 1).detach()
    by_hand[range(32), Y[batch]] -= 1
    assert torch.allclose(by_hand / 32, logits.grad, atol=1e-7)

    rate = 0.5 if step < 30 else 0.05
    for p in parameters:
        p.data -= rate * p.grad
    print(f"step {step}: loss {loss.item():.6f}")


@torch.no_grad()
def loss_on_everything():
    before = torch.cat(torch.unbind(C[X], 1), 1) @ W1
    hidden = torch.tanh(gain * (before - running_mean) / running_std + shift)
    return F.cross_entropy(hidden @ W2 + b2, Y).item()


print(f"all words: loss {loss_on_everything():.6f}")
