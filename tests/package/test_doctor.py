import json

import torch

from support import run_python


def test_the_report_has_each_device_with_its_memory_and_self_test():
    report = json.loads(run_python("-m", "rekindle", "doctor", "--json").stdout)
    driver = next(driver for driver in report["drivers"] if driver["name"] == report["driver_in_use"])
    device = next(device for device in driver["devices"] if device["name"] == torch.gpu.get_device_name())
    assert report["ready"] and device["self_test"] == "passed"
    assert 0 < device["free_memory"] <= device["total_memory"]


def test_what_is_missing_comes_with_the_places_searched_and_a_remedy(tmp_path):
    hidden = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "CUDA_VISIBLE_DEVICES": ""}
    done = run_python("-m", "rekindle", "doctor", check=False, **hidden)
    assert done.returncode == 1
    for words in (f"searched  {tmp_path}", "sudo apt-get install pocl-opencl-icd", "Not ready"):
        assert words in done.stdout
