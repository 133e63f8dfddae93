"""recordd.grain in Grain's DataLoader and datasets."""

import itertools
import pickle

import grain
import numpy as np
import pytest
from absl import flags

import recordd
import recordd.grain

# Grain's worker processes read flags, which a program's absl.app.run would have parsed.
flags.FLAGS.mark_as_parsed()
# A prefetch that outlived its test would keep the process waiting for the daemon to return.
DIRECT = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)


def numbers(batches):
    return [int(payload) for batch in batches for payload in batch]


def data_loader(url, workers=0):
    source = recordd.grain.source(url)
    sampler = grain.samplers.IndexSampler(len(source), shuffle=True, num_epochs=1, seed=1)
    return grain.DataLoader(
        data_source=source, sampler=sampler, worker_count=workers, read_options=DIRECT
    )


def test_the_source_serves_grains_threads(shards):
    source = recordd.grain.source(shards(700, 0, 300))
    assert isinstance(source, grain.sources.RandomAccessDataSource)
    expected = list(grain.MapDataset.range(1000).shuffle(seed=1))
    shuffled = grain.MapDataset.source(source).shuffle(seed=1).map(int)
    assert list(shuffled.to_iter_dataset(grain.ReadOptions(16, 500))) == expected


def test_a_dataloader_with_workers_resumes_on_another_daemon(shards, serve, root):
    iterator = iter(data_loader(shards(30, 20), workers=2))
    seen = list(itertools.islice(iterator, 15))
    resumed = iter(data_loader(f"{serve(root).binary_url}/part@2", workers=2))
    resumed.set_state(iterator.get_state())
    rest = list(resumed)
    assert rest == list(iterator)
    assert sorted(map(int, seen + rest)) == list(range(50))


def test_a_checkpoint_of_other_records_is_refused(shards, serve, root, tmp_path):
    state = iter(data_loader(shards(10))).get_state()
    (tmp_path / "other").mkdir()
    content = (root / "part-00000-of-00001").read_bytes()
    (tmp_path / "other/part-00000-of-00001").write_bytes(content[17:] + content[:17])
    iterator = iter(data_loader(f"{serve(tmp_path / 'other').binary_url}/part@1"))
    with pytest.raises(ValueError, match="DataSource in checkpoint does not match"):
        iterator.set_state(state)


def test_batches_repeat_in_new_orders_and_resume(shards):
    batches = recordd.grain.dataset(shards(13, 0, 7), 8, seed=2)
    assert [len(batch) for batch in batches] == [8, 8, 4]
    assert batches[-1] == batches[2]
    assert list(batches[1:]) == list(batches)[1:]

    shuffle, expected = recordd.Shuffle(20, seed=2), []
    for epoch in range(3):
        shuffle.set_epoch(epoch)
        expected += shuffle
    iterator = iter(batches.repeat(3).to_iter_dataset())
    seen = numbers(itertools.islice(iterator, 4))
    resumed = iter(pickle.loads(pickle.dumps(batches)).repeat(3).to_iter_dataset())
    resumed.set_state(iterator.get_state())
    assert seen + numbers(resumed) == seen + numbers(iterator) == expected


def test_ranks_decode_their_shares_in_worker_processes(fruit):
    layout = {"id": recordd.Fixed(np.int64)}
    first, second = (
        recordd.grain.dataset(fruit, 64, features=layout, rank=rank, world_size=2)
        for rank in range(2)
    )
    in_workers = first.to_iter_dataset().mp_prefetch(grain.MultiprocessingOptions(2))
    seen = np.concatenate([batch["id"] for batch in itertools.chain(in_workers, second)])
    assert sorted(seen) == list(range(600))


def test_damage_raises_with_its_place(damaged):
    batches = recordd.grain.dataset(damaged, 3).to_iter_dataset(DIRECT)
    for records in (data_loader(damaged), batches):
        with pytest.raises(recordd.DataLossError, match="file 'damaged', record 4"):
            list(records)


def test_no_records_are_no_batches(shards):
    assert list(recordd.grain.dataset(shards(0), 4)) == []
