"""The sequence models in PyTorch, on its fused recurrent layers and attention."""

import torch
from torch import nn

from benchmarks.workloads import NORM_EPSILON, initial_weights


def first_weights(workload):
    return map(torch.from_numpy, initial_weights(workload))


def linear(kernel, bias):
    kernel = kernel.reshape(-1, bias.numel())  # attention's kernels have an axis of heads
    layer = nn.Linear(*kernel.shape)
    layer.weight.data, layer.bias.data = kernel.T.contiguous(), bias.flatten()
    return layer


def norm(scale, shift):
    layer = nn.LayerNorm(len(scale), eps=NORM_EPSILON)
    layer.weight.data, layer.bias.data = scale, shift
    return layer


class Recurrent(nn.Module):
    def __init__(self, workload):
        super().__init__()
        kernel, recurrent, bias, *output = first_weights(workload)
        self.cell = getattr(nn, workload.cell)(len(kernel), len(recurrent), batch_first=True)
        if workload.cell == "LSTM":
            # Keras has one bias. A second that learned too would double the bias's steps.
            self.cell.bias_hh_l0.requires_grad_(False)
            order, bias = [0, 1, 2, 3], [bias, torch.zeros_like(bias)]
        else:
            order = [1, 0, 2]  # PyTorch has the reset gate first
        for parameter, array in zip(self.cell.parameters(), [kernel.T, recurrent.T, *bias]):
            parameter.data.copy_(array.unflatten(0, (len(order), -1))[order].flatten(0, 1))
        self.output = linear(*output)

    def forward(self, x):
        _, state = self.cell(x)
        h = state[0] if isinstance(state, tuple) else state
        return self.output(h[0])


class Block(nn.Module):
    def __init__(self, heads, pairs):
        super().__init__()
        self.heads, self.norm = heads, norm(*next(pairs))
        kernels, biases = zip(next(pairs), next(pairs), next(pairs))
        # One product gives the queries, the keys and the values.
        self.project = linear(torch.stack(kernels, dim=1), torch.stack(biases))
        self.output = linear(*next(pairs))
        self.feed_forward = nn.Sequential(
            norm(*next(pairs)), linear(*next(pairs)), nn.ReLU(), linear(*next(pairs))
        )

    def forward(self, x):
        parts = self.project(self.norm(x)).chunk(3, dim=-1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        means = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.output(means.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class GPT(nn.Module):
    def __init__(self, workload):
        super().__init__()
        weights = first_weights(workload)
        pairs = zip(weights, weights)
        self.tokens, self.positions = map(nn.Parameter, next(pairs))
        blocks = [Block(workload.heads, pairs) for _ in range(workload.blocks)]
        self.stack = nn.Sequential(*blocks, norm(*next(pairs)), linear(*next(pairs)))

    def forward(self, ids):
        x = nn.functional.embedding(ids, self.tokens) + self.positions
        return self.stack(x).flatten(0, 1)  # a row for each token suits the loss best
