"""`seldlab score` against what the official scorers returned for real files."""

import json
import shutil
import zipfile

import pytest

from tests.support import seldlab


@pytest.fixture(scope="module")
def scoring(reference_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    for archive in (reference_data / "scoring").glob("*.zip"):
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder / archive.stem)
    return folder, json.loads((reference_data / "scoring/expected.json").read_text())


def assert_scores(expected, *arguments):
    outcome = seldlab("score", *arguments, "--json")
    assert outcome.status == 0, outcome.stderr
    found = json.loads(outcome.stdout)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_dcase2019_pooled(scoring, reference_data):
    folder, expected = scoring
    labels = reference_data / "tau2019_labels/metadata_dev"
    assert_scores(expected["dcase2019"]["all"], labels, folder / "tau2019_dev_outputs")


def test_dcase2019_per_file(scoring, reference_data, tmp_path):
    folder, expected = scoring
    assert expected["dcase2019"]["single_files"]
    for name, scores in expected["dcase2019"]["single_files"].items():
        (labels := tmp_path / name / "labels").mkdir(parents=True)
        shutil.copy(reference_data / "tau2019_labels/metadata_dev" / name, labels)
        assert_scores(scores, labels, folder / "tau2019_dev_outputs")


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_dcase2023(scoring, average):
    folder, expected = scoring
    arguments = folder / "starss22_labels", folder / "starss22_outputs", "--metric", "dcase2023", "--average", average
    assert_scores(expected["dcase2023"][average], *arguments)
