import math

import pytest
import torch
import torch.nn.functional as F

COUNT = 100_000


def test_philox_gives_its_published_answer():
    """Random123's known answer for a zero key and counter begins 6627e8d5 e169c58d."""
    generator = torch.Generator("gpu").manual_seed(0)
    drawn = torch.empty(1, dtype=torch.int64, device="gpu").random_(-(2**63), None, generator=generator)
    assert drawn.item() % 2**64 == 0xE169C58D_6627E8D5


def test_seeds_and_states_reach_the_device():
    def draws(seed):
        torch.manual_seed(seed)
        return torch.randn(64, device="gpu"), torch.randn(64, device="gpu")

    (first, second), (again, _), (other, _) = draws(5), draws(5), draws(6)
    assert torch.equal(first, again)
    assert not torch.equal(first, second) and not torch.equal(first, other)
    state = torch.gpu.get_rng_state()
    drawn = torch.randn(5, device="gpu")
    torch.gpu.set_rng_state(state)
    assert torch.equal(torch.randn(5, device="gpu"), drawn)


def test_a_generator_of_the_cpu_is_refused():
    with pytest.raises(RuntimeError, match="generator"):
        torch.randn(3, device="gpu", generator=torch.Generator())


def gaussian(x):
    return (1 + torch.erf(x / math.sqrt(2))) / 2


@pytest.mark.parametrize(
    ("name", "arguments", "cumulative"),
    [
        ("uniform_", (-1, 3), lambda x: (x + 1) / 4),
        ("normal_", (2, 3), lambda x: gaussian((x - 2) / 3)),
        ("log_normal_", (1, 0.5), lambda x: gaussian((x.log() - 1) / 0.5)),
        ("exponential_", (2,), lambda x: 1 - torch.exp(-2 * x)),
        ("cauchy_", (1, 2), lambda x: 0.5 + torch.atan((x - 1) / 2) / math.pi),
        ("geometric_", (0.3,), lambda x: 1 - 0.7**x),
        ("bernoulli_", (0.3,), lambda x: 0.7 + 0.3 * x),
        ("random_", (-3, 7), lambda x: (x + 4) / 10),
    ],
)
def test_distributions_pass_a_kolmogorov_smirnov_test(name, arguments, cumulative):
    drawn = getattr(torch.empty(COUNT, device="gpu"), name)(*arguments).cpu().double()
    values, counts = drawn.unique(return_counts=True)
    assert (counts.cumsum(0) / COUNT - cumulative(values)).abs().max() < 1.95 / math.sqrt(COUNT)  # p = 0.001


def test_uniform_in_half_never_rounds_up_to_one():
    assert torch.rand(COUNT, dtype=torch.float16, device="gpu").cpu().max() < 1


def test_a_tensor_of_probabilities_is_followed():
    chances = torch.tensor([0.0, 0.25, 1.0]).repeat(COUNT // 4, 1).gpu()
    assert torch.bernoulli(chances).cpu().mean(0).tolist() == pytest.approx([0, 0.25, 1], abs=0.01)


def test_dropout_scales_what_it_keeps_and_its_gradient_has_the_same_mask():
    x = torch.ones(COUNT, device="gpu", requires_grad=True)
    y = F.dropout(x, 0.75)
    y.sum().backward()
    assert y.cpu().unique().tolist() == [0, 4]
    assert y.cpu().mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(x.grad, y)


def test_a_seed_keeps_its_normal_numbers():
    torch.manual_seed(3)
    stored = [0.4725542, -1.5380005, 0.1599337, 1.1117516, -0.4037360, 0.5423270]
    assert torch.randn(6, device="gpu").tolist() == pytest.approx(stored, abs=1e-6)
