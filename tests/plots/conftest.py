import pytest

from invsolve.plots import figure as drawing


@pytest.fixture
def drawn(monkeypatch):
    figures = []
    monkeypatch.setattr(drawing, "save_figure", lambda figure, _: figures.append(figure))
    return figures
