"""Each way of training on several ranks must end as one CPU process does on the joined batch."""

import copy
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    set_model_state_dict,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.nn.parallel import DistributedDataParallel

from support import assert_same
from support.releases import IS_TORCH_2_2

torch.backends.cudnn.allow_tf32 = False
torch.gpu.init()
dist.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
torch.gpu.set_device(RANK % torch.gpu.device_count())
FOLDER = Path(sys.argv[1])


def network(norm=nn.Identity, width=7):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(1, 4, 3), norm(4), nn.Tanh(), nn.Flatten(), nn.Linear(64, width), nn.Linear(width, 3)
    )


def train(model, take=lambda batch: batch.chunk(SIZE)[RANK].gpu()):
    generator = torch.Generator().manual_seed(1)
    optimizer = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9)
    for _ in range(4):
        images, targets = (
            take(torch.randn(4 * SIZE, *shape, generator=generator)) for shape in [(1, 6, 6), (3,)]
        )
        optimizer.zero_grad()
        nn.functional.mse_loss(model(images), targets).backward()
        optimizer.step()
    return model


def assert_trained_as_one(model, **options):
    whole = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True))
    assert_same(whole, dict(train(network(**options), lambda batch: batch).state_dict()))


def ddp():
    model = network().gpu()
    with torch.no_grad():
        model[0].weight += RANK  # all ranks must start from the first one's weights
    assert_trained_as_one(train(DistributedDataParallel(model)))


def ddp_with_small_buckets():
    model = DistributedDataParallel(
        network().gpu(), [torch.gpu.current_device()], bucket_cap_mb=1e-4, gradient_as_bucket_view=True
    )
    events = []
    model.register_comm_hook(
        None, lambda state, bucket: events.append("sent") or default_hooks.allreduce_hook(state, bucket)
    )
    model.module[0].register_full_backward_pre_hook(lambda *_: events.append("first layer"))
    assert_trained_as_one(train(model))
    assert events[-events[::-1].index("first layer") - 2] == "sent" and events[-1] == "sent"


def ddp_with_an_unused_parameter():
    model = network().gpu()
    model.unused = nn.Parameter(torch.ones(2, device="gpu"))
    train(DistributedDataParallel(model, find_unused_parameters=True))
    assert model.unused.grad is None
    del model.unused
    assert_trained_as_one(model)


def ddp_with_sparse_gradients():
    def trained(make_optimizer, wrap, take):
        torch.manual_seed(0)
        model = wrap(nn.Embedding(20, 3, sparse=True))
        optimizer = make_optimizer(list(model.parameters()), 0.1)
        for tokens in torch.randint(20, (3, 4 * SIZE), generator=torch.Generator().manual_seed(1)):
            optimizer.zero_grad()
            model(take(tokens)).sin().mean().backward()
            optimizer.step()
        return next(model.parameters()).detach()

    for kind in (torch.optim.SparseAdam, torch.optim.Adagrad, torch.optim.SGD):
        ours = trained(
            kind, lambda it: DistributedDataParallel(it.gpu()), lambda it: it.chunk(SIZE)[RANK].gpu()
        )
        assert_same(ours, trained(kind, lambda it: it, lambda it: it))
    own = torch.ones(3).mul(RANK).to_sparse().gpu()  # the first rank has no entry
    dist.all_reduce(own)
    assert own.to_dense().tolist() == [sum(range(SIZE))] * 3


def compiled_ddp():
    assert_trained_as_one(train(DistributedDataParallel(torch.compile(network().gpu()))))
    torch.compiler.reset()
    wide = DistributedDataParallel(network(width=4200).gpu())  # Dynamo splits the graph after the first MiB
    assert_trained_as_one(train(torch.compile(wide)), width=4200)


def sync_batch_norm():
    model = nn.SyncBatchNorm.convert_sync_batchnorm(network(nn.BatchNorm2d)).gpu()
    assert_trained_as_one(train(DistributedDataParallel(model)), norm=nn.BatchNorm2d)


def sharded(model):
    if IS_TORCH_2_2:
        return FullyShardedDataParallel(model)
    from torch.distributed.fsdp import fully_shard

    mesh = init_device_mesh("gpu", (SIZE,))
    fully_shard(model[4], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def fsdp():
    assert_trained_as_one(train(FullyShardedDataParallel(network().gpu())))
    assert_trained_as_one(train(sharded(network().gpu())))


def distributed_checkpoint():
    trained = get_model_state_dict(train(sharded(network().gpu())))
    target = source = {"checkpoint_id": FOLDER}
    if IS_TORCH_2_2:
        target = {"storage_writer": checkpoint.FileSystemWriter(FOLDER)}
        source = {"storage_reader": checkpoint.FileSystemReader(FOLDER)}
    checkpoint.save(trained, **target)
    plain = network().gpu()
    for model in (sharded(copy.deepcopy(plain)), plain):
        state = get_model_state_dict(model)
        checkpoint.load(state, **source)
        set_model_state_dict(model, state)
        assert_trained_as_one(model)


PARTS = [
    ddp,
    ddp_with_small_buckets,
    ddp_with_an_unused_parameter,
    ddp_with_sparse_gradients,
    compiled_ddp,
    sync_batch_norm,
    fsdp,
    distributed_checkpoint,
]
for part in [globals()[name] for name in sys.argv[2:]] or PARTS:
    part()
print(f"finished on gpu:{torch.gpu.current_device()}", flush=True)
dist.destroy_process_group()
