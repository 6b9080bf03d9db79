"""What the device can run with fixed sizes exports, and matches the CPU: OpInfo, and random programs."""

import copy
import os
import warnings

import pytest
import torch

import rekindle
from compiler.random_programs import Program
from export.files import export_function
from export.samples import full_samples, model_of
from operators.entries import ENTRIES
from operators.test_opinfo import has_arbitrary_values, may_choose_among_equals
from support import assert_same
from support.releases import needs_later_torch, since

pytestmark = needs_later_torch

REFUSED = {
    "random numbers": """
        bernoulli cauchy exponential geometric log_normal multinomial normal normal.in_place
        normal.number_mean rand_like randint randint_like randn randn_like uniform
        nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool3d nn.functional.rrelu
    """,
    "sizes that depend on data": "argwhere masked_select nonzero unique unique_consecutive",
    "no dense tensor in a file's dtypes as a result": "broadcast_shapes chalf item",
    "statistics of a norm": """
        _native_batch_norm_legit native_batch_norm nn.functional.batch_norm
        nn.functional.instance_norm
    """,
    "eigenvalues and singular values, whose core runs on the host": """
        linalg.cond linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh linalg.matrix_rank
        linalg.matrix_rank.hermitian linalg.matrix_sqrth linalg.pinv linalg.pinv.hermitian
        linalg.pinv.singular linalg.polar linalg.svd linalg.svdvals norm.nuc pca_lowrank pinverse svd
        svd_lowrank
    """,
    "no operator in files": """
        _segment_reduce.lengths _segment_reduce.offsets frexp geqrf hash_tensor histogram histogramdd
        linalg.householder_product linalg.ldl_factor linalg.ldl_factor_ex linalg.ldl_solve linalg.qr
        matrix_exp max_pool2d_with_indices_backward nn.functional.interpolate.inter-area
        nn.functional.linear_cross_entropy.chunked nn.functional.linear_cross_entropy.chunked_none ormqr
        resize_as_
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    """,
}
REFUSED_NAMES = " ".join(REFUSED.values()).split()
# torch.export cannot trace the first ones, and the others have no sample that is dense and self-contained.
LEFT_OUT = """
    allclose corrcoef cov equal linalg.lstsq linalg.lstsq.grad_oriented nn.functional.ctc_loss
    nn.functional.gaussian_nll_loss
    _batch_norm_with_update as_strided.partial_views sparse.mm.reduce sparse.sampled_addmm to_sparse
"""
CASES = [
    op for op in ENTRIES if op.supports_dtype(torch.float32, "cpu") and op.full_name not in LEFT_OUT.split()
]


@since("2.16")
@pytest.mark.one_in(40)
@pytest.mark.parametrize("op", CASES, ids=lambda op: op.full_name)
def test_an_operator_exports_from_the_device(path, op):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sample = full_samples(op)[0]
        model, inputs = model_of(op, sample, "gpu")
        moved = tuple(x.gpu() for x in inputs)
        if op.full_name in REFUSED_NAMES:
            with pytest.raises(rekindle.UnsupportedModelError):
                rekindle.export(model, moved, path)
            return
        rekindle.export(model, moved, path)
        actual, expected = rekindle.load(path)(*moved), model_of(op, sample, "cpu")[0](*inputs)
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    if not has_arbitrary_values(op):
        compared = 1 if may_choose_among_equals(op, actual, sample[2]) else None
        assert_same(actual[:compared], expected[:compared])


@pytest.mark.one_in(8)
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 30))))
def test_a_random_program_exports(path, seed):
    program = Program(seed, length=6 + seed % 12)
    print(program.source)
    try:
        export_function(path, program.function(), tuple(program.inputs))
    except RuntimeError as error:
        if torch.__version__ < "2.8" and "frozen storage" in str(error):
            pytest.skip("this torch exports no write to the result of a cast that changes nothing")
        raise
    given = copy.deepcopy(program.inputs)
    assert_same(rekindle.load(path)(*given), program.function()(*program.inputs))
    assert_same(given, program.inputs)
