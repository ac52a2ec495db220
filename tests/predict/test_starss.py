import json

from tests.data.scenes import write_starss
from tests.support import TINY_RECIPE, seldlab

BLOCK = """
from torch import nn

class Block(nn.Conv2d):
    def __init__(self, inputs, channels):
        super().__init__(inputs, channels, 1)
"""


def test_a_users_block_is_trained_on_starss_and_its_predictions_score_as_its_test_did(tmp_path):
    data, out, block = tmp_path / "data", tmp_path / "predicted", f"{tmp_path}/block.py:Block"
    (tmp_path / "block.py").write_text(BLOCK)
    for name in ("fold3_room4_mix001", "fold3_room22_mix001", "fold4_room2_mix001"):
        write_starss(data, name, [(frame, 12, 0, 5 * frame, 10) for frame in range(5, 25)], 3)
    options = ("--data", data, "--dataset", "starss22", "--recipe", TINY_RECIPE, "--devices", "cpu", "--in-process")
    trained = seldlab("train", *options, "--out", tmp_path, f"model.block={block}", "model.threshold=0.05")
    assert trained.status == 0, trained.stderr
    [checkpoint] = tmp_path.glob("runs/*/best.ckpt")

    arguments = ("predict", checkpoint, data / "foa_dev/dev-test-sony", "--out", out, "--format", "dcase")
    refused = seldlab(*arguments)
    assert (refused.status, "--allow" in refused.stderr, out.exists()) == (2, True, False)
    assert seldlab(*arguments, "--allow", block).status == 0
    assert (out / "fold4_room2_mix001.csv").stat().st_size > 0
    scored = seldlab("score", data / "metadata_dev/dev-test-sony", out, "--metric", "dcase2023", "--json")
    assert (
        json.loads((checkpoint.parent / "result.json").read_text())["metrics"].items()
        <= json.loads(scored.stdout).items()
    )
