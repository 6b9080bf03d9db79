"""Fourier transforms of the lengths and layouts that OpInfo leaves out."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import fft

from support import check, sample, scattered

# One pass and several, each radix, and primes.
LENGTHS = [1, 2, 7, 13, 97, 128, 210, 256, 512, 1024, 1458, 2048, 2187, 4096, 6007, 2**17, 3 * 5**6]


def assert_accurate(function, x, exact=None):
    exact = function(x.to(torch.promote_types(x.dtype, torch.float64))) if exact is None else exact
    actual = function(x.gpu()).cpu()
    assert actual.shape == exact.shape
    assert (actual - exact).norm() < 10 * torch.finfo(x.dtype).eps * exact.norm()


def assert_each_form_is_accurate(x):
    """Against NumPy: at some lengths MKL's doubles are off by 14 roundings."""
    length, wide = x.size(1), x.to(torch.complex128).numpy()
    for name, given, exact in [(name, x, wide) for name in ("fft", "ifft", "irfft")] + [
        ("rfft", x.real, wide.real)
    ]:
        expected = torch.from_numpy(getattr(np.fft, name)(exact, length))
        assert_accurate(partial(getattr(fft, name), n=length), given, expected)
    assert_accurate(partial(fft.fft, dim=0), x.T.contiguous(), torch.from_numpy(np.fft.fft(wide)).T)


@pytest.mark.one_in(5)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize("length", LENGTHS)
def test_any_length_is_accurate(length, dtype):
    x = sample(3, length, dtype=dtype)
    assert_each_form_is_accurate(x)


@pytest.mark.parametrize("shape", [(300, 5, 22), (9, 601, 4)], ids=str)
def test_several_dimensions_of_a_strided_view(shape):
    check(lambda x: fft.rfftn(x, dim=(2, 0, 1), norm="ortho"), scattered(sample(*shape)).requires_grad_())
    check(lambda x: fft.irfft2(x, dim=(0, 1)), scattered(sample(*shape, dtype=torch.complex64)))


def test_a_signal_comes_back_from_its_spectrogram():
    def round_trip(x):
        window = torch.hann_window(400, device=x.device)
        return torch.istft(torch.stft(x, 400, window=window, return_complex=True), 400, window=window)

    check(round_trip, sample(2, 4000).requires_grad_())


@pytest.mark.one_in(4)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize("length", [3, 8, 34, 143, 400, 441, 1009, 1200, 2187])
def test_many_short_lines_are_accurate(length, dtype):
    x = sample(2**16 // length + 3, length, dtype=dtype)
    assert_each_form_is_accurate(x)
