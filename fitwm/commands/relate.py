"""`relate`: fitted parameters against working-memory scores."""

from typing import Any

import pandas as pd

from fitwm.commands.arguments import (
    FilePath,
    Fitted,
    Names,
    as_fitted,
    as_results,
    scores_for,
    with_own_models,
)
from fitwm.commands.exporting import exporter, illustrator
from fitwm.commands.people import choose_people
from fitwm.results.results import Results
from fitwm.running.progress import Progress
from fitwm.stats.regression.links import Request, relate_to_scores
from fitwm.stats.variants import choose_variants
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
                Or another fit, whose parameters then join this one's in one population.
    score       The columns to use; by default every numeric one. Of another fit: its
                parameters, as "name" or "label:name"; by default its best model's capacity.
    covariates  Columns to adjust for.
    group       A column whose levels are compared, from the scores or the trials.
    composite   Use the mean of the scores' z-scores.
    factor      Use the scores' common factor, and give their loadings on it.
    contrast    Two parameters, or two scores: also test whether their links differ.
    models      Only these models or labels, and any of your own that the folder lacks.
    parameter   Only these parameters, or derived quantities such as circular_sd.
    method      Only these of hierarchical, one_step, two_step, pearson and spearman.
    export      Also write the table: .csv, .md, .tex, .html, .docx or .xlsx.
    figure      Also draw the headline links: .pdf, .svg or .png.
    reading     How to read the scores, as in `check`. `where` chooses people.
    progress    Print who could not be matched with a score.
    """
    write, draw = exporter(export, overwrite, wmc), illustrator(figure, overwrite)
    (runs, names), other = with_own_models(as_results(results), models), as_fitted(wmc)
    scores, people = choose_people(runs, None if other else wmc, reading, progress)
    if other:
        [other], _ = with_own_models([other], models)
        only_theirs = {model.name for model in other.models.values()}
        only_theirs -= {name for run in runs for name in (*run.fits["model"], *run.fits["label"])}
        names = [name for name in names if name not in only_theirs]
        theirs = other.fits[["participant"]].drop_duplicates()
        scores_for(theirs, pd.concat(run.fits["participant"] for run in runs), Progress(progress))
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
        people=people,
    )
    for run in runs:
        request.refuse_bad_columns(run.data, scores)
    links = relate_to_scores(choose_variants(runs, names), scores, request)
    draw(lambda plots: plots.plot_links(runs[0], links))
    return write(links)
