import pandas as pd
import pytest
from typer.testing import CliRunner

import fitwm
from fitwm.cli import build_app
from fitwm.report.page import render as page
from fitwm.running import cohort
from tests.commands.cheap import Items


@pytest.fixture(scope="session")
def _colour():
    params = {"n_items": (1, 8), "kappa": (5, 40)}
    return fitwm.simulate(Items(), task="colour", n=4, n_trials=60, set_sizes=[2, 6], params=params)


@pytest.fixture
def colour(_colour):
    return _colour.copy()


@pytest.fixture(scope="session")
def undisturbed(_colour):
    return fitwm.fit(_colour, Items(), jobs=1, progress=False)


@pytest.fixture(scope="session")
def seven():
    """Enough people for a population."""
    params = {"n_items": (1, 8), "kappa": (5, 40)}
    return fitwm.simulate(Items(), task="colour", n=7, n_trials=60, set_sizes=[2, 6], params=params)


@pytest.fixture
def scores(colour):
    return pd.DataFrame({"participant": colour["participant"].unique(), "span": [1.0, 3, 2, 5]})


@pytest.fixture
def out(tmp_path, monkeypatch):
    """A place for results. Drawing the report takes far longer than the fits, so it is left out."""
    monkeypatch.setattr(page, "render_report", lambda results: "<p>report</p>")
    return tmp_path / "results"


@pytest.fixture
def fitted(monkeypatch):
    """The (participant, label) of every fit that is computed in this process."""
    calls, fit_person = [], cohort.fit_person

    def counted(coded, *others):
        calls.append((coded.table["participant"].iloc[0], coded.spec.label))
        return fit_person(coded, *others)

    monkeypatch.setattr(cohort, "fit_person", counted)
    return calls


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder. An uncaught error fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(build_app(), line, catch_exceptions=False)


@pytest.fixture
def assert_same():
    def check(results, expected):
        for name in ("fits", "profiles", "trials", "parameters"):
            pd.testing.assert_frame_equal(
                getattr(results, name), getattr(expected, name), check_exact=True
            )
        if expected.population is not None:
            pd.testing.assert_frame_equal(results.population, expected.population, check_exact=True)

    return check
