"""PyTorch in eager mode, with fused optimizers and batches taken by index, not by a DataLoader."""

import torch
from torch import nn

from benchmarks.contenders.pytorch_sequences import GPT, Recurrent
from benchmarks.workloads import EPSILON, LEARNING_RATES, initial_weights


def network(workload):
    weights = iter(map(torch.from_numpy, initial_weights(workload)))

    def holding(layer, weight):
        layer.weight.data, layer.bias.data = weight.contiguous(), next(weights)
        return layer

    def activation():
        return nn.ReLU(inplace=True) if workload.activation == "relu" else nn.Sigmoid()

    stack = []
    for filters in workload.filters:
        kernel = next(weights).permute(3, 2, 0, 1)
        layer = nn.Conv2d(kernel.shape[1], filters, workload.kernel, padding=workload.padding)
        stack += [holding(layer, kernel)]
        if workload.batch_norm:
            layer = holding(nn.BatchNorm2d(filters, eps=1e-3, momentum=0.01), next(weights))
            layer.running_mean, layer.running_var = next(weights), next(weights)
            stack += [layer]
        stack += [activation(), nn.MaxPool2d(2)]
    if workload.filters:
        stack += [nn.Flatten()]
    if workload.dropout:
        stack += [nn.Dropout(workload.dropout)]
    for index, units in enumerate(workload.units):
        kernel = next(weights).T
        if workload.filters and index == 0:  # PyTorch flattens with the channels first
            kernel = kernel.reshape(units, -1, workload.filters[-1]).mT.flatten(1)
        stack += [holding(nn.Linear(kernel.shape[1], units), kernel), activation()]
    return nn.Sequential(*stack[:-1])  # the loss takes logits


class Runner:
    CHUNKS = (4096, 100_000)

    def __init__(self, workload, x, y, tuned=False):
        # Gradients that fade over many steps end as subnormal numbers, which are slow. Threads
        # take this setting when they start, so it is the same for all that a process trains.
        torch.set_flush_denormal(tuned)
        self.layout = torch.channels_last if tuned else torch.contiguous_format
        build = {"recurrent": Recurrent, "gpt": GPT}.get(workload.kind, network)
        self.model = build(workload).to(memory_format=self.layout).eval()
        settings = {"lr": LEARNING_RATES[workload.optimizer], "fused": True}
        if workload.optimizer == "adam":
            self.optimizer = torch.optim.Adam(self.model.parameters(), eps=EPSILON, **settings)
        else:
            self.optimizer = torch.optim.SGD(self.model.parameters(), **settings)
        self.x, self.y, self.batch = self.tensor(x), torch.from_numpy(y), workload.batch

    def tensor(self, x):
        x = torch.from_numpy(x)
        return x if x.ndim < 4 else x.permute(0, 3, 1, 2).contiguous(memory_format=self.layout)

    def fit(self, epochs, shuffle=True):
        self.model.train()
        for _ in range(epochs):
            order = (torch.randperm if shuffle else torch.arange)(len(self.x))
            total = 0.0
            for rows in order.split(self.batch):
                x, y = self.x.index_select(0, rows), self.y.index_select(0, rows)
                loss = nn.functional.cross_entropy(self.model(x), y.flatten())
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                total += loss.item() * len(rows)
        self.model.eval()
        return total / len(self.x)

    def predict(self, x, chunk):
        with torch.inference_mode():
            x = self.tensor(x)
            logits = (
                self.model(x) if len(x) <= chunk else torch.cat([*map(self.model, x.split(chunk))])
            )
            return logits.softmax(dim=1).numpy()
