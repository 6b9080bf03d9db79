"""Fails twice on purpose. After each restart another rank is late, so its peer finds its old address."""

import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist

import rekindle  # noqa: F401

attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if int(os.environ["RANK"]) == attempt - 1:
    time.sleep(3)
dist.init_process_group(timeout=timedelta(seconds=60))
total = torch.ones(1).gpu()
dist.all_reduce(total, group=dist.new_group([0, 1]))
if dist.get_rank() == 0:
    print(f"attempt {attempt} counts {total.item():.0f}", flush=True)
dist.barrier()
if attempt < 2:
    os._exit(1)
dist.destroy_process_group()
