"""PyTorch Geometric trains from a sparse adjacency matrix."""

import copy

import pytest
import torch
import torch.nn.functional as F

from support import assert_same
from support.releases import needs_later_torch

if not hasattr(torch.jit, "script"):
    pytest.skip("PyTorch Geometric needs a torch that has TorchScript", allow_module_level=True)
geometric = pytest.importorskip("torch_geometric")
pytestmark = [
    needs_later_torch,
    pytest.mark.every_release,
    pytest.mark.one_in(1),
    pytest.mark.filterwarnings("ignore"),
]


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
@pytest.mark.parametrize("kind", ["GCN", "GraphSAGE"])
def test_it_finds_the_communities_as_the_cpu_does(kind, layout):
    edges = geometric.utils.stochastic_blockmodel_graph([50] * 4, torch.eye(4) * 0.2 + 0.01)
    communities = torch.arange(200) // 50
    features = torch.randn(200, 16) + torch.eye(4, 16)[communities]
    untrained, outcomes = getattr(geometric.nn, kind)(16, 16, 2, 4), []
    for device in ("gpu", "cpu"):
        model = copy.deepcopy(untrained).to(device)
        adjacency = geometric.utils.to_torch_sparse_tensor(edges.to(device), size=(200, 200), layout=layout)
        optimizer = torch.optim.SGD(model.parameters(), 0.5)
        for _ in range(25):
            optimizer.zero_grad()
            scores = model(features.to(device), adjacency)
            F.cross_entropy(scores, communities.to(device)).backward()
            optimizer.step()
        outcomes.append(scores.detach())
    assert_same(*outcomes)
    assert (outcomes[0].argmax(1).cpu() == communities).float().mean() > 0.9
