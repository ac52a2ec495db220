"""The network under DistributedDataParallel, in two real processes."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from tests.models.pairs import (
    ACRNN,
    BINS,
    FRAMES,
    PLANES,
    SWITCHES,
    assert_same_outcome,
    network_pair,
    random_planes,
)


def compare_on_one_rank(rank, meeting_point):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", meeting_point, timedelta(seconds=60), world_size=2, rank=rank)
    for switches in SWITCHES:
        pair = [DistributedDataParallel(module) for module in network_pair(switches)]
        torch.manual_seed(rank)
        for _ in range(2):  # an unused parameter is reported in the second step
            assert_same_outcome(*pair, random_planes(3, PLANES, FRAMES, BINS))
    distributed.destroy_process_group()


def test_every_combination_matches_the_oracle_on_two_ranks(tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.models.test_distributed", str(rank), (tmp_path / "store").as_uri()],
            cwd=Path(__file__).parents[2],
        )
        for rank in range(2)
    ]
    try:
        assert [process.wait(timeout=300) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()


@pytest.mark.parametrize("training", [True, False])
def test_matches_the_oracle_with_synchronised_batch_norms(training):
    network, oracle = network_pair(ACRNN)
    network = torch.nn.SyncBatchNorm.convert_sync_batchnorm(network)
    assert_same_outcome(network.train(training), oracle.train(training), random_planes(3, PLANES, FRAMES, BINS))


if __name__ == "__main__":
    compare_on_one_rank(int(sys.argv[1]), sys.argv[2])
