"""A residual network with batch norm learns to tell rows from columns from diagonals."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(3)


def pictures(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    row, column = np.indices((8, 8))
    stripes = np.stack([row % 2, column % 2, (row + column) % 2])
    images = stripes[labels, None] + rng.normal(0, 0.5, (count, 1, 8, 8))
    return TensorDataset(torch.from_numpy(images).float(), torch.from_numpy(labels))


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding="same", bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU(inplace=True)
        self.shortcut = nn.Identity()
        if stride != 1 or inputs != outputs:
            self.shortcut = nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        out += self.shortcut(x)
        return self.relu(out)


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.blocks = nn.Sequential(Residual(4, 4), Residual(4, 8, stride=2))
        self.head = nn.Linear(8, 3)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        x = self.blocks(self.stem(x))
        return self.head(torch.flatten(F.avg_pool2d(x, x.size(-1)), 1))


def evaluate(model, loader):
    model.eval()
    total, right = 0.0, 0
    with torch.no_grad():
        for images, labels in loader:
            scores = model(images.to(device)).cpu()
            total += F.cross_entropy(scores, labels, reduction="sum").item()
            right += (torch.max(scores, 1)[1] == labels).sum().item()
    return total / len(loader.dataset), right / len(loader.dataset)


train_loader = DataLoader(pictures(72, seed=0), batch_size=16)
test_loader = DataLoader(pictures(40, seed=1), batch_size=32)
model = ResNet().to(device)
criterion = nn.CrossEntropyLoss(label_smoothing=0.05)
optimizer = optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4)
scheduler = optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)

best_loss, best_weights = float("inf"), None
for epoch in range(4):
    model.train()
    for images, labels in train_loader:
        optimizer.zero_grad()
        loss = criterion(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.6f}")
    scheduler.step()
    test_loss, accuracy = evaluate(model, test_loader)
    print(f"test: loss {test_loss:.6f}, accuracy {accuracy:.0%}")
    if test_loss < best_loss:
        best_loss, best_weights = test_loss, copy.deepcopy(model.state_dict())

model.load_state_dict(best_weights)
print(f"best: loss {evaluate(model, test_loader)[0]:.6f}")
