"""`relate`: fitted parameters against working-memory scores."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, Fitted, Names, as_fitted, as_results, scores_for
from fitwm.commands.exporting import exporter, illustrator
from fitwm.errors import InputError
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.stats.regression.links import Request, relate_to_scores
from fitwm.stats.variants import choose_variants
from fitwm.tasks.reading.scores import read_scores
from fitwm.typed import as_list


def relate(
    results: Fitted,
    wmc: FilePath | pd.DataFrame | Results | None = None,
    *,
    score: Names = None,
    covariates: Names = None,
    group: str | None = None,
    composite: bool = False,
    factor: bool = False,
    contrast: Names = None,
    models: Names = None,
    parameter: Names = None,
    method: Names = None,
    export: FilePath | list[FilePath] | None = None,
    figure: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """Relate capacity, and every other fitted parameter, to each score.

    results     A result folder or `Results`, or a list of them.
    wmc         Scores, as a file or DataFrame; by default those that were given to `fit`.
                Or another fit, whose parameters are then the scores, with their uncertainty.
    score       The columns to use; by default every numeric one. Of another fit: its
                parameters, as "name" or "label:name"; by default its best model's capacity.
    covariates  Columns to adjust for.
    group       A column whose levels are compared, from the scores or the trials.
    composite   Use the mean of the scores' z-scores.
    factor      Use the scores' common factor, and give their loadings on it.
    contrast    Two parameters, or two scores: also test whether their links differ.
    models      Only these models or labels.
    parameter   Only these parameters.
    method      Only these of hierarchical, one_step, two_step, pearson and spearman.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure      Also draw the headline links: .pdf, .svg or .png.
    reading     How to read `wmc`, as in `check`.
    progress    Print who could not be matched with a score.
    """
    write, draw = exporter(export, overwrite, wmc), illustrator(figure, overwrite)
    runs, other = as_results(results), as_fitted(wmc)
    if wmc is None or other:
        scores = _stored_scores(runs)
    else:
        scores = read_scores(wmc, groups_suffice=bool(group), **reading)
    if scores is not None:
        people = pd.concat([run.fits["participant"] for run in runs])
        scores = scores_for(scores, people, Progress(progress and wmc is not None and not other))
    request = Request(
        score=as_list(score),
        covariates=as_list(covariates),
        group=group,
        composite=composite,
        factor=factor,
        contrast=as_list(contrast),
        parameter=as_list(parameter),
        method=as_list(method),
        others=choose_variants([other], ()) if other else (),
    )
    links = relate_to_scores(choose_variants(runs, as_list(models)), scores, request)
    draw(lambda plots: plots.plot_links(runs[0], links))
    return write(links)


def _stored_scores(runs: Sequence[Results]) -> pd.DataFrame | None:
    stored = [run.data.scores for run in runs if run.data.scores is not None]
    if not stored:
        return None
    scores = pd.concat(stored, ignore_index=True).drop_duplicates()
    if scores["participant"].duplicated().any():
        raise InputError("These fits were given different scores. Choose the scores with --wmc.")
    return scores
