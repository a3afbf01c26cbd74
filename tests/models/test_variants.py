"""Users' own models: variants, subclasses and files."""

import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import fitwm
from fitwm.models.parameters import defaults, hold_irrelevant
from fitwm.models.registry import built_in, get_model
from tests.models.colour.colour_cases import circle, display, log_p, simulate

PULL = fitwm.Parameter("pull", "toward the first non-target", 0.2, (-1, 1), per_trial=True)
MIXTURE = fitwm.model("mixture3")
FILE = """
import fitwm
from neighbour import SHIFT

Shifted = fitwm.model("mixture2").variant("shifted", shift=lambda trials, values: SHIFT)
instance = Shifted()
if __name__ == "__main__":
    raise SystemExit
"""


def pulled(trials, values):
    return values["bias"] + values["pull"] * np.sin(trials["offset_1"])


def by_name(model):
    return {parameter.name: parameter for parameter in model.parameters}


@pytest.mark.parametrize("name", ["mixture3", "slots", "imm", "sdm"])
def test_a_term_is_added_to_any_colour_model(name):
    base, table = fitwm.model(name), display(circle(40), [1.0, -2.0])
    variant, bias = base.variant("pulled", add=PULL, shift=pulled)(), 0.2 * np.sin(1.0)
    assert log_p(variant, table) == pytest.approx(log_p(base(), table, bias=bias), abs=1e-6)
    assert simulate(variant, table) == pytest.approx(simulate(base(), table, bias=bias))


def test_parameters_are_freed_fixed_and_dropped_in_the_variant_alone():
    base = fitwm.model("sdm")
    variant = base.variant("plain", free="bias", fix={"power": 1}, drop=["swap_rate"])
    own = by_name(variant)
    assert (own["power"].default, own["swap_rate"].default, own["swap_rate"].bounds) == (1, 0, None)
    free = [p.name for p in hold_irrelevant(variant.parameters) if p.is_free]
    assert free == ["strength", "kappa", "cue_weight", "bias"]
    assert by_name(base)["swap_rate"].is_free
    assert (variant.title, variant.batched, variant.independent_trials) == ("", True, True)
    assert variant.departures.endswith("freed bias, fixed power and dropped swap_rate.")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"free": "kapa"}, "no parameter 'kapa'"),
        ({"free": {"bias": (0, 1)}}, "takes names"),
        ({"fix": {"guess_rate": 2}}, "from 0 to 1"),
        ({"free": "bias", "drop": "bias"}, "only one of these"),
        ({"drop": "kappa"}, "cannot do without kappa"),
        ({"add": [PULL, PULL]}, "already a parameter pull"),
        ({"add": "pull"}, "Parameter objects"),
        ({"readout": pulled}, "no step 'readout'. It has shift"),
        ({"shift": lambda values: 0}, r"function of \(trials, values\)"),
        ({"name": "mixture3"}, "a name of its own"),
    ],
)
def test_a_faulty_variant_is_refused(changes, message):
    with pytest.raises(fitwm.InputError, match=message):
        MIXTURE.variant(**{"name": "mine", **changes})


def test_claims_about_code_are_not_inherited_by_changes_to_it():
    class Scoring:
        def log_p(self, data, values):
            return super().log_p(data, values)

    class Rescored(Scoring, MIXTURE):
        pass

    class Picky(MIXTURE):
        def refusal(self, table):
            return None

    stepped = MIXTURE.variant("pulled", add=PULL, shift=pulled)
    vouched = MIXTURE.variant("pulled", add=PULL, shift=pulled, independent_trials=True)
    again = vouched.variant("again", shift=pulled)
    for model, expected in {
        Rescored: (False, False, False),
        Picky: (True, True, True),
        stepped: (False, False, True),
        vouched: (True, False, True),
        again: (False, False, True),
    }.items():
        assert (model.independent_trials, model.batched, bool(model.derived)) == expected, model


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "neighbour", raising=False)
    (folder := tmp_path / "C: my models").mkdir()
    (folder / "neighbour.py").write_text("SHIFT = 0.3")
    (folder / "mine.py").write_text(FILE)
    return folder / "mine.py"


@pytest.mark.skipif(sys.platform == "win32", reason="the folder's name imitates a drive")
class TestFiles:
    def test_its_model_travels_by_value(self, file):
        model, table = get_model(f"{file}:instance"), display(circle(8))
        assert type(model) is fitwm.model(f"{file}:Shifted")
        packed = cloudpickle.dumps((model, table, defaults(model.parameters)))
        file.unlink()
        script = (
            "import pickle, sys; m, t, v = pickle.load(sys.stdin.buffer); "
            "pickle.dump((m.independent_trials, m.log_p(m.prepare(t), v)), sys.stdout.buffer)"
        )
        ran = subprocess.run([sys.executable, "-c", script], input=packed, capture_output=True)
        claim, scores = pickle.loads(ran.stdout)
        assert not claim
        assert scores == pytest.approx(log_p(built_in("mixture2"), table, bias=0.3))

    def test_faults_are_named(self, file):
        for text, message in {
            f"{file}": "Name the model as well.*Shifted",
            f"{file}:SHIFT": "no model called 'SHIFT'",
            f"{file.with_name('absent.py')}:Shifted": "Cannot read",
        }.items():
            with pytest.raises(fitwm.InputError, match=message):
                get_model(text)
        file.write_text("x = 1\nx / 0")
        with pytest.raises(fitwm.InputError, match=r"line 2 failed\. ZeroDivisionError"):
            get_model(f"{file}:Shifted")

    def test_a_name_from_a_result_folder_runs_nothing(self, file):
        with pytest.raises(fitwm.InputError, match="There is no model"):
            built_in(f"{file}:Shifted")
        assert "neighbour" not in sys.modules


def test_two_capacities_are_refused_before_the_fit():
    ladders = [fitwm.Parameter(name, "", 2, (1, 4), ladder=(1, 2, 4)) for name in ("k", "m")]
    with pytest.raises(fitwm.InputError, match="more than one capacity: k and m"):
        fitwm.fit("data/colour.csv", MIXTURE.variant("two", add=ladders))


def test_an_incomplete_model_is_refused():
    class Unfinished(fitwm.ExactModel):
        def log_p(self, data, values): ...

    with pytest.raises(fitwm.InputError, match="must define simulate"):
        get_model(Unfinished)
    with pytest.raises(fitwm.InputError, match="declare its name, task, summary and parameters"):
        get_model(type("Nameless", (Unfinished,), {"simulate": None}))
