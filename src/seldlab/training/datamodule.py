"""One fold of a dataset, for Lightning."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from filelock import FileLock
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from seldlab.config.plugins import portable
from seldlab.config.schema import Config
from seldlab.data.corpus import Corpus, Recording, Splits
from seldlab.data.crops import frame_count, read_crop, to_waveform
from seldlab.data.demo import data_folder
from seldlab.data.fingerprint import fingerprint
from seldlab.errors import InputError
from seldlab.files import cache_folder, digest, replacing
from seldlab.runs import RESULTS_VERSION
from seldlab.system import HEADS, SeldSystem
from seldlab.training.sampling import CropBatches, CropSampler, windows

MAX_STATISTICS_WINDOWS = 2048  # 87 minutes under the papers' recipe, spread evenly over the training audio

log = logging.getLogger(__name__)


class Shard:
    """Not a list, which Lightning would take for several loaders, nor a DataLoader, which it would pad."""

    def __init__(self, recordings: list[Recording | None]) -> None:
        self.recordings = recordings

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Recording | None]:
        return iter(self.recordings)


class SeldDataModule(LightningDataModule):
    """Training batches are crops; validation and test batches are whole recordings, one at a time."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.first_epoch = 0

    @cached_property
    def splits(self) -> Splits:
        return Corpus(data_folder(self.config), self.config.dataset).splits(self.config.fold)

    def train_dataloader(self) -> DataLoader[tuple[Tensor, Tensor]]:
        rank, ranks = self._rank_and_ranks()
        if self.config.train.batch_size % ranks:
            raise InputError(f"train.batch_size is global, so it must be a multiple of the {ranks} devices.")
        sampler = CropSampler(self.splits.train, self.config, rank, ranks)
        sampler.set_epoch(self.first_epoch)  # workers start reading before Lightning sets a resumed epoch
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = self.config.train.workers
        if workers is None:  # on a CPU, reading is cheap and the cores are better spent on the step
            workers = min(4, torch.get_num_threads()) if on_gpu else 0
        batches = CropBatches(self.splits.train, self.config, HEADS[self.config.model.head].tracks)
        return DataLoader(
            batches, None, sampler=sampler, num_workers=workers, pin_memory=on_gpu, persistent_workers=workers > 0
        )

    def val_dataloader(self) -> Shard:
        return self._shard(self.splits.validate)

    def test_dataloader(self) -> Shard:
        return self._shard(self.splits.test)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """A recording is read, a stretch at a time, during its step."""
        if isinstance(batch, Recording):
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def state_dict(self) -> dict[str, Any]:
        return {"next_epoch": self.trainer.current_epoch + 1 if self.trainer else 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.first_epoch = state_dict["next_epoch"]

    def fit_standardization(self, system: SeldSystem) -> None:
        """From the training splits only, and once for all runs that share them and the features."""
        config = self.config
        audio = fingerprint(data_folder(config), self.splits.train)
        key = digest([RESULTS_VERSION, audio, portable(asdict(config))["features"], config.train.frames])
        store = cache_folder() / "statistics" / f"{key}.pt"
        with FileLock(store.with_suffix(".lock")):
            if not store.exists():
                log.info("Measuring the training audio's feature statistics")
                system.standardize.fit(self._training_planes(system))
                with replacing(store) as draft, draft.open("wb") as file:
                    torch.save(system.standardize.state_dict(), file)
        system.standardize.load_state_dict(torch.load(store, map_location="cpu", weights_only=True))

    def _training_planes(self, system: SeldSystem) -> Iterator[Tensor]:
        every = windows(self.splits.train, self.config)
        wanted = min(len(every), MAX_STATISTICS_WINDOWS)
        for index, first in (every[n * len(every) // wanted] for n in range(wanted)):
            audio = self.splits.train[index].audio
            frames = min(self.config.train.frames, frame_count(audio, self.config) - first)
            crop = read_crop(audio, first, frames, self.config).to(system.device)
            yield system.features(to_waveform(crop[None]))[0]

    def _shard(self, recordings: list[Recording]) -> Shard:
        """Each recording goes to exactly one rank. Lightning refuses an empty shard, so that holds a None."""
        rank, ranks = self._rank_and_ranks()
        return Shard([*recordings[rank::ranks]] or [None])

    def _rank_and_ranks(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
