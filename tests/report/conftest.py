import pytest

from seldlab.ablation.report import build


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time, and most tests read only its text."""
    monkeypatch.setattr(build, "_draw", lambda *_: {})
