import pytest

from support import ROOT, run_script


@pytest.mark.one_in(8)
@pytest.mark.parametrize(
    ("profile", "group", "local", "fp64"),
    [("kepler", 1024, 48, True), ("apple-opencl", 256, 32, False), ("metal2", 256, 32, False)],
)
def test_a_training_step_matches_the_cpu_within_an_old_devices_limits(profile, group, local, fp64):
    run_script(
        f"""
        import copy, sys, pytest
        sys.path += [{str(ROOT / "examples")!r}, {str(ROOT / "tests")!r}]
        import mnist, support

        device = torch.gpu.get_device_properties()
        assert device.max_group_size <= {group} and device.local_memory <= {local} * 1024
        assert device.fp64 == {fp64}
        if not device.fp64:
            with pytest.raises(NotImplementedError, match="float64"):
                torch.ones(1, dtype=torch.float64).gpu()

        def step(model, images, labels):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=0.1)
            return mnist.train_step(model, optimizer, images, labels), list(model.parameters())

        torch.manual_seed(0)
        model = mnist.network().eval()
        images, labels = torch.randint(256, (8, 28, 28), dtype=torch.uint8), torch.arange(8)
        on_device = step(copy.deepcopy(model).gpu(), images.gpu(), labels.gpu())
        support.assert_same(on_device, step(model, images, labels))
        assert 0 < step(model.train().gpu(), images.gpu(), labels.gpu())[0] < 10  # with dropout
        """,
        REKINDLE_PROFILE=profile,
    )


@pytest.mark.every_release
def test_float32_operators_need_no_float64_for_torchs_temporaries():
    run_script(
        """
        import pytest
        from support import check, sample

        x = sample(4, 3).requires_grad_()
        check(lambda x: (torch.pow(2.5, x), torch.ldexp(x, x), x.quantile(0.3), torch.linalg.pinv(x)), x)
        with torch.inference_mode():
            check(lambda x: (x.nanquantile(0.6, 1), torch.linalg.matrix_rank(x)), sample(4, 3))
        with pytest.raises(RuntimeError, match="range"):
            x.gpu().quantile(2)
        with pytest.raises(NotImplementedError, match="float64"):
            x.gpu().double()
        """,
        with_support=True,
        REKINDLE_PROFILE="apple-opencl",
    )


@pytest.mark.one_in(8)
@pytest.mark.parametrize("profile", ["kepler", "apple-opencl"])
def test_every_candidate_matches_the_cpu_or_gives_way_within_an_old_devices_limits(profile):
    run_script(
        """
        import torch.nn.functional as F
        from support import DIRECT, IMPLICIT, WINOGRAD, check, forced_method, sample

        images, weight = sample(2, 4, 9, 11).requires_grad_(), (sample(4, 4, 3, 3) / 6).requires_grad_()
        for method in (IMPLICIT, DIRECT, WINOGRAD):
            with forced_method(method):
                check(F.conv2d, images, weight)
        for tile in range(rekindle._C.tile_count()):
            rekindle._C.force_candidate(tile)
            check(torch.addmm, sample(131), sample(259, 37), sample(37, 131) / 6)
        """,
        with_support=True,
        REKINDLE_PROFILE=profile,
    )


@pytest.mark.one_in(8)
@pytest.mark.parametrize(("profile", "one_in"), [("kepler", 43), ("apple-opencl", 47), ("metal2", 53)])
def test_a_slice_of_opinfo_matches_the_cpu_within_an_old_devices_limits(profile, one_in, check_opinfo):
    check_opinfo(one_in, REKINDLE_PROFILE=profile)
