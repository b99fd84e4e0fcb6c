import pytest

from invsolve.io.surveys import read_survey


@pytest.fixture
def read(write):
    """The survey in this text. A | ends a line."""
    return lambda text: read_survey(write(text.replace("|", "\n"), "line.dat"))[0]
