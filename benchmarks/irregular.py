"""Sparse and jagged tensors, and a recorded graph. SCALE=10 makes the tensors ten times as large."""

from __future__ import annotations

import os
from functools import partial

import torch
import torch.nn.functional as F
from workloads import Step, Target, Workload, digits_network

SCALE = int(os.environ.get("SCALE", "1"))


def graph_product(target: Target) -> Step:
    nodes, edges = 170_000 * SCALE, 1_200_000 * SCALE
    rows = torch.randperm(nodes)[(torch.rand(edges).pow(3) * nodes).long()]
    places = torch.stack([rows, torch.randint(nodes, (edges,))])
    adjacency = target.place(
        torch.sparse_coo_tensor(places, torch.randn(edges), (nodes, nodes)).to_sparse_csr()
    )
    features, slope = (target.place(torch.randn(nodes, 128)) for _ in range(2))
    features.requires_grad_()
    return lambda: torch.autograd.grad(adjacency @ features, features, slope)[0]


def coalescing(target: Target) -> Step:
    count, side = 10_000_000 * SCALE, 1_000_000
    entries = target.place(
        torch.sparse_coo_tensor(torch.randint(side, (2, count)), torch.randn(count), (side, side))
    )
    return lambda: entries.coalesce().values()


def embedding_step(target: Target) -> Step:
    table = torch.nn.Embedding(1_000_000 * SCALE, 128, sparse=True, device=target.device)
    torch.nn.init.ones_(table.weight)
    optimizer = torch.optim.SparseAdam(list(table.parameters()))
    tokens = target.place((torch.rand(65_536 * SCALE).pow(2) * table.num_embeddings).long())

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss: torch.Tensor = table(tokens).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def jagged_attention(target: Target, backward: bool) -> Step:
    offsets = F.pad(torch.linspace(10, 2000, 64).long()[torch.randperm(64)].repeat(SCALE).cumsum(0), (1, 0))
    leaves = [target.place(torch.randn(int(offsets[-1]), 8, 64)).requires_grad_(backward) for _ in range(3)]
    as_jagged = partial(
        torch.nested.nested_tensor_from_jagged, offsets=target.place(offsets), min_seqlen=10, max_seqlen=2000
    )
    query, key, value = (as_jagged(leaf).transpose(1, 2) for leaf in leaves)

    def step() -> torch.Tensor:
        result = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).values()
        return torch.autograd.grad(result, leaves, leaves[2], retain_graph=True)[0] if backward else result

    return step


def replayed_digits(target: Target) -> Step:
    model, module = digits_network().to(target.device), torch.get_device_module(target.device)
    images, labels = target.place(torch.randn(64, 1, 28, 28)), target.place(torch.randint(10, (64,)))
    optimizer, graph = torch.optim.Adam(model.parameters(), 1e-4, capturable=True), module.CUDAGraph()

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    with module.stream(module.Stream()):
        for _ in range(3):
            step()
            module.synchronize()
    with module.graph(graph):
        loss = step()
    return lambda: graph.replay() or loss


IRREGULAR: dict[str, Workload] = {
    "csr-product": graph_product,
    "coalesce": coalescing,
    "sparse-adam": embedding_step,
    "jagged-attention": partial(jagged_attention, backward=False),
    "jagged-attention-backward": partial(jagged_attention, backward=True),
    "mnist-graph": replayed_digits,
}
