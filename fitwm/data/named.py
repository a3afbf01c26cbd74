"""Public data sets by name: where their original files are, and who collected them."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import platformdirs

from fitwm.data import layouts
from fitwm.data.trials import Task
from fitwm.errors import InputError

GITHUB = "https://raw.githubusercontent.com"
MIXTUR = f"{GITHUB}/JimGrange/mixtur/299bd2cd548230b43f98d32ed7248b944dbac608"
BMM = f"{GITHUB}/venpopov/bmm/5d1340780b0a2ab400d31ad55c3772f427dcd74d"
TUTORIAL = (
    f"{GITHUB}/GidonFrischkorn/Tutorial-MixtureModel-VWM/2886413a655ef908bf99959b7dc5854e6e0ca112"
)
MEMTOOLBOX = f"{GITHUB}/visionlab/MemToolbox/933b597255be5af40289411e0d6b8fcdbe2d6bfa"
SIXPROBLEMS = f"{GITHUB}/ajwills72/sixproblems/3b850a8d7989ef6805dcfaf62e15449a1dd4a3ea"


@dataclass(frozen=True)
class Dataset:
    """`files` is a pattern for the trial files in `named.sha256`, found online under `address`."""

    task: Task
    description: str
    people: int
    trials: int
    citation: str
    licence: str
    address: str
    files: str
    layout: Callable[..., pd.DataFrame]
    scores: tuple[str, Callable[[Path], pd.DataFrame]] | None = None
    period: int = 360
    non_targets: str = "absolute"
    notes: tuple[str, ...] = ()


DATASETS = {
    "lewandowsky2011": Dataset(
        "category", "six SHJ problems, with WMC scores", 113, 78_672,
        "Lewandowsky (2011), Journal of Experimental Psychology: Learning, Memory, and "
        "Cognition, 37, 720-738",
        "GPL-2 or later", f"{SIXPROBLEMS}/data", "lewan11tld.rda", layouts.lewandowsky_trials,
        scores=("lewan11wm.rda", layouts.lewandowsky_scores),
    ),
    "nosofsky1994": Dataset(
        "category", "six SHJ problems, two a person", 120, 28_040,
        "Nosofsky, Gluck, Palmeri, McKinley & Glauthier (1994), Memory & Cognition, 22, 352-369",
        "GPL-2 or later", f"{SIXPROBLEMS}/data", "nosof94tld.rda", layouts.nosofsky,
    ),
    "bays2009": Dataset(
        "colour", "set sizes 1, 2, 4, 6", 12, 7_271,
        "Bays, Catalao & Husain (2009), Journal of Vision, 9(10):7",
        "GPL-3", f"{MIXTUR}/data", "bays2009_full.rda", layouts.r_table,
    ),
    "zhang_luck2008": Dataset(
        "colour", "set sizes 1, 2, 3, 6", 8, 4_000,
        "Zhang & Luck (2008), Nature, 453, 233-235, Experiment 2",
        "GPL-2", f"{BMM}/data", "zhang_luck_2008.rda", layouts.r_table,
        non_targets="from-response",
    ),
    "oberauer_lin2017": Dataset(
        "colour", "set sizes 1-8, with locations", 19, 15_200,
        "Oberauer & Lin (2017), Psychological Review, 124, 21-59, Experiment 1",
        "GPL-3", f"{MIXTUR}/data-raw", "oberauer_2017.dat", layouts.oberauer,
    ),
    "oberauer_lin2017_cue": Dataset(
        "colour", "retro-cue x set size, with locations", 21, 18_900,
        "Oberauer & Lin (2017), Psychological Review, 124, 21-59, Experiment 3",
        "GPL-3", f"{TUTORIAL}/data/OberauerLin2017_IM", "colorwheel5.dat", layouts.oberauer_cue,
    ),
    "loaiza_souza2018": Dataset(
        "colour", "retro-cue x age, set size 5", 48, 9_600,
        "Loaiza & Souza (2018), Annals of the New York Academy of Sciences, 1424, 175-189",
        "GPL-3", f"{TUTORIAL}/data/RawData_LS2018", "P*.dat", layouts.loaiza,
        notes=("Participant 17, whose program crashed, is not included.",),
    ),
    "berry2019": Dataset(
        "colour", "orientations, single or dual task, set size 3", 30, 3_600,
        "Berry, Allen, Waterman & Logie (2019), Experimental Psychology, 66, 77-85",
        "GPL-3", f"{MIXTUR}/data-raw", "berry_2019.csv", layouts.berry, period=180,
    ),
    "memtoolbox": Dataset(
        "colour", "one person, set size 3, errors only", 1, 3_120,
        "Fougnie, Suchow & Alvarez (2012), Nature Communications, 3:1229; from MemToolbox: "
        "Suchow, Brady, Fougnie & Alvarez (2013), Journal of Vision, 13(10):9",
        "BSD-2-Clause", f"{MEMTOOLBOX}/MemData/DataFiles", "3000*.mat", layouts.memtoolbox,
    ),
}  # fmt: skip


def list_datasets() -> pd.DataFrame:
    shown = ("task", "description", "people", "trials", "citation", "licence")
    return pd.DataFrame(
        {"name": name, **{field: getattr(dataset, field) for field in shown}}
        for name, dataset in DATASETS.items()
    )


def is_named(source: object) -> bool:
    """A folder of the same name is reached as ./name."""
    return isinstance(source, str) and source in DATASETS


def load_trials(name: str) -> pd.DataFrame:
    """The trials in the standard columns, indexed by their row in the original files."""
    dataset = DATASETS[name]
    paths = _fetch(name, dataset.files)
    # Parsing an R file can take seconds, so the result is kept for as long as its layout stands.
    recipe = Path(layouts.__file__).read_bytes() + str(_hashes(name, dataset.files)).encode()
    kept = _cache_folder(name) / f"{hashlib.sha256(recipe).hexdigest()[:16]}.parquet"
    with suppress(OSError, ValueError):
        return pd.read_parquet(kept)
    frame = dataset.layout(*paths)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            frame.to_parquet(Path(scratch, kept.name))
            Path(scratch, kept.name).replace(kept)
    return frame


def load_scores(name: str) -> pd.DataFrame:
    if (scores := DATASETS[name].scores) is None:
        raise InputError(f"The data set {name} has no scores. Pass a file of scores.")
    pattern, layout = scores
    return layout(*_fetch(name, pattern))


def _cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("fitwm") / "data" / name


def _hashes(name: str, pattern: str) -> dict[str, str]:
    lines = Path(__file__).with_name("named.sha256").read_text(encoding="utf-8").splitlines()
    entries = [(Path(path), digest) for digest, path in map(str.split, lines)]
    return {path.name: digest for path, digest in entries if path.match(f"{name}/{pattern}")}


def _fetch(name: str, pattern: str) -> list[Path]:
    return [_fetch_file(name, file, digest) for file, digest in _hashes(name, pattern).items()]


def _fetch_file(name: str, file: str, digest: str) -> Path:
    """The file in $FITWM_DATA/<name>/ if it is there, or else a cached download."""
    local = Path(os.environ.get("FITWM_DATA", ""), name, file)
    if os.environ.get("FITWM_DATA") and local.is_file():
        if hashlib.sha256(local.read_bytes()).hexdigest() != digest:
            raise InputError(
                f"{local} is not the published file: its hash differs. Restore it, or remove it "
                "so that it is downloaded."
            )
        return local
    import pooch

    address = f"{DATASETS[name].address}/{quote(file)}"
    try:
        return Path(pooch.retrieve(address, f"sha256:{digest}", file, _cache_folder(name)))
    except (OSError, ValueError) as error:
        cause = "its hash differs" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download {address} ({cause}). Try again, or put the file in "
            f"$FITWM_DATA/{name}/."
        ) from error
