"""torchaudio's filters with feedback."""

import pytest
import torch

from support import check, launches_of, sample

functional = pytest.importorskip("torchaudio.functional")


@pytest.mark.parametrize("order", [0, 2, 8, 13])
def test_lfilter_and_its_gradients_match_the_cpu(order):
    feedback = torch.cat([torch.ones(3, 1), sample(3, order) / (2 * order + 1)], 1)
    tensors = sample(2, 3, 203) / 4, feedback, sample(3, order + 1) / 4
    check(lambda *given: functional.lfilter(*given, clamp=False), *(it.requires_grad_() for it in tensors))


def test_a_long_signal_goes_in_a_few_pieces():
    def lowpass(signal):
        return functional.lowpass_biquad(signal, 16000, 3000)

    signal = sample(600_000) / 4
    check(lowpass, signal)
    assert launches_of(lowpass, signal.gpu()) == launches_of(lowpass, signal[:50].gpu()) + 1
