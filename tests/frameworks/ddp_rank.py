"""ddp_rank.py URL RANK MEETING_FILE: one of two ranks. Prints what it saw and learnt, as JSON."""

import datetime
import json
import sys

import torch
import torch.distributed

import recordd.torch

url, rank, meeting_file = sys.argv[1], int(sys.argv[2]), sys.argv[3]
torch.distributed.init_process_group(
    "gloo", f"file://{meeting_file}", datetime.timedelta(seconds=120), world_size=2, rank=rank
)
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
report = {"first_weight": model.module.weight.item()}

for remainder in ("pad", "drop"):
    batches = recordd.torch.loader(url, 1, remainder=remainder, num_workers=4)
    report[remainder] = []
    for _ in range(2):
        seen = []
        for batch in batches:
            seen += map(int, batch)
            inputs = torch.tensor([[float(payload)] for payload in batch])
            optimizer.zero_grad()
            # It waits for the other rank, so unequal steps end in the timeout.
            (model(inputs) - 2 * inputs).square().mean().backward()
            optimizer.step()
        report[remainder].append(seen)

exact = recordd.torch.loader(url, 2, remainder="exact", shuffle=False)
report["exact"] = [int(payload) for batch in exact for payload in batch]
report["weight"] = model.module.weight.item()
torch.distributed.barrier()
torch.distributed.destroy_process_group()
print(json.dumps(report))
