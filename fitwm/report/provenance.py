"""Whether a run rests on simulated data or invented stimuli, which every output must say."""

import re

import pandas as pd

from fitwm.tasks.trials import Trials

SIMULATED = r"simulated($| \w+ task| responses)"  # how `simulate` names its output's source


def caveats(data: Trials) -> list[str]:
    simulated = _says(data.table, "source", SIMULATED) or re.match(SIMULATED, data.reading.source)
    invented = _says(data.table, "stimuli", "reconstruction$")
    sentences = {
        "The responses are simulated.": simulated,
        "The scores are simulated.": _says(data.scores, "source", SIMULATED),
        "The stimuli are an invented reconstruction.": invented,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _says(table: pd.DataFrame | None, column: str, pattern: str) -> bool:
    values = () if table is None or column not in table else table[column].unique()
    return any(re.match(pattern, str(value)) for value in values)
