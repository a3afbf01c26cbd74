"""A specification laid out on a cohort's trials: each parameter's terms, and each unit coded."""

import json
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fitwm.design.coded import Coded, Coding, Column, Indices, Mask, distinct
from fitwm.design.formula import Formula, Node, factor
from fitwm.design.names import Cell, Quantity, column_name
from fitwm.design.predictor import Predictor
from fitwm.design.specification import Specification
from fitwm.design.terms import Items, Part, Terms
from fitwm.design.units import Unit, keep_participants, split_into_units
from fitwm.design.validity import check_terms, informing_trials
from fitwm.design.variables import Variable, evaluate
from fitwm.models.contract import Floats
from fitwm.models.parameters import Parameter
from fitwm.tasks.trials import Trials

REACH = 8  # prior SDs to either side, within which a coefficient's maximum is sought


class Design:
    """`units` were cut from `trials`. A parameter on which no trial bears has no terms.

    terms       Each parameter's, as they apply within one unit.
    population  Those crossed with the `by` columns, and with any other predictors of people.
    people      The variables that are constant within people, by participant.
    """

    def __init__(
        self, spec: Specification, trials: Trials, units: Sequence[Unit], by: Sequence[str] = ()
    ) -> None:
        self.spec, self.by = spec, list(by)
        self._read(trials, units)
        self.terms: dict[str, Terms] = {}
        self.population: dict[str, Terms] = {}
        for parameter in (p for p in spec.free if self._bears[p.name].any()):
            name = parameter.name
            self.terms[name] = terms = self._lay_out(parameter, spec.formula(parameter))
            check_terms(terms, self)
            levels = {column: self._variable(factor(column), name) for column in by}
            own = [
                t for t in terms.stated if set(terms.with_margins([t])) & set(self._personal(terms))
            ]
            self.population[name] = terms.joined(levels, [(*t, *by) for t in own]) if own else terms
        between = {
            name: self.values[name].where(self._bears[parameter])
            for parameter, terms in self.population.items()
            for name, variable in terms.variables.items()
            if variable.is_between
        }
        names = sorted({unit.participant for unit in units})
        people = pd.DataFrame(between, trials.table.index).groupby(trials.table["participant"])
        self.people = people.first().reindex(names).infer_objects()

    def _read(self, trials: Trials, units: Sequence[Unit]) -> None:
        self.trials, self.units = trials, list(units)
        formulas = list(map(self.spec.formula, self.spec.free))
        nodes = [*(n for formula in formulas for n in formula.nodes), *map(factor, self.by)]
        nodes += [factor(column) for formula in formulas for column, _ in formula.crossed]
        self.values = {Variable.name_of(node): evaluate(node, trials) for node in set(nodes)}
        self._arrays = {name: values.to_numpy() for name, values in self.values.items()}
        self._bears, self._defaults = informing_trials(self.spec, trials, units)
        self._coded: dict[str, tuple[Coded, dict[str, Any]]] = {}

    def on(self, trials: Trials, units: Sequence[Unit]) -> Design:
        """The same terms, on other trials."""
        other = copy(self)
        for cached in ("_people_of_trials", "_score_columns"):
            vars(other).pop(cached, None)
        other._read(trials, units)
        other.people = pd.DataFrame(index=sorted({unit.participant for unit in units}))
        for name in self.people.columns.intersection(list(other.values)):
            other.people[name] = other.values[name].groupby(trials.table["participant"]).first()
        return other

    def with_predictors(
        self, people: pd.DataFrame, variables: Mapping[str, Variable], terms: Sequence[Part]
    ) -> Design:
        """For these people only, with more terms that act on all in which people differ."""
        other = copy(self)
        other.units = [unit for unit in self.units if unit.participant in people.index]
        known = self.people.loc[self.people.index.intersection(people.index)]
        other.people = known.join(people.drop(columns=known.columns, errors="ignore"))
        other.population = {
            name: own.joined(variables, [(*a, *b) for a, b in product(own.personal, terms)])
            for name, own in self.population.items()
        }
        return other

    def among(self, people: Collection[str]) -> Design:
        """The same terms, for these people only."""
        return self.with_predictors(self.people[self.people.index.isin(people)], {}, ())

    @cached_property
    def within_problems(self) -> set[str]:
        """The parameters that change in the course of some learning problem."""
        if not (sequence := self.spec.task.sequence):
            return set()
        problems = [self._people_of_trials[0], self.trials.table[sequence].to_numpy()]
        n_problems, found = len(distinct(problems)[1]), set()
        for parameter in self.spec.free:
            values = [self._arrays[Variable.name_of(n)] for n in self.spec.formula(parameter).nodes]
            if values and len(distinct([*problems, *values])[1]) > n_problems:
                found.add(parameter.name)
        return found

    @staticmethod
    def _personal(terms: Terms) -> list[Part]:
        return [term for term in terms.fixed if terms.split(term)[0] in terms.personal]

    def _variable(self, node: Node, parameter: str) -> Variable:
        values = self.values[Variable.name_of(node)]
        return Variable.learn(node, self.trials, values, self._bears[parameter])

    def _lay_out(self, parameter: Parameter, formula: Formula) -> Terms:
        learned = (self._variable(node, parameter.name) for node in formula.nodes)
        variables = {variable.name: variable for variable in learned}

        def named(terms: Sequence[Sequence[Node]]) -> list[Part]:
            return [tuple(map(Variable.name_of, term)) for term in terms]

        fixed = named(formula.terms)
        personal = None if formula.personal is None else named(formula.personal)
        margins = Terms(parameter, variables, fixed, personal).with_margins
        items = [
            Items(column, tuple(pd.unique(self._arrays[column][self._bears[parameter.name]])), part)
            for column in dict.fromkeys(column for column, _ in formula.crossed)
            for part in margins(named([term for own, term in formula.crossed if own == column]))
        ]
        for terms in map(margins, (fixed, personal or (), [one.part for one in items])):
            for name in {name for term in terms for name in term}:
                if any(tuple(v for v in term if v != name) not in terms for term in terms):
                    variables[name] = variables[name].uncentred()
        return Terms(parameter, variables, fixed, personal, items)

    def is_by_cell(self, name: str) -> bool:
        """Whether the parameter simply has a value for each cell of some factors."""
        terms = self.terms[name]
        within = [v for v, variable in terms.variables.items() if not variable.is_between]
        return (
            not (terms.items or terms.ramps or terms.of_kind("number", within))
            and not any(variable.node.is_lagged for variable in terms.variables.values())
            and terms.within == terms.with_margins([tuple(within)])
            and (
                terms.personal == terms.within
                or not (terms.personal or terms.of_kind("number", terms.variables))
            )
        )

    def cells(self, terms: Terms, factors: Sequence[str]) -> dict[Cell, set[str]]:
        """Those that occur, in the user's order, each with its people."""
        rows = np.concatenate([unit.rows for unit in self.units])
        rows = rows[self._bears[terms.parameter.name][rows]]
        people, names = self._people_of_trials
        place = self.people.index.get_indexer(names)[people[rows]]
        codes = [
            terms.variables[f].codes(self.people[f])[place]
            if f in self.people
            else terms.variables[f].codes(self._arrays[f][rows])
            for f in factors
        ]
        found: dict[Cell, set[str]] = {}
        for row in distinct([place, *codes])[1]:
            if all(own[row] >= 0 for own in codes):
                levels = (
                    terms.variables[f].levels[c[row]] for f, c in zip(factors, codes, strict=True)
                )
                cell = tuple(zip(factors, levels, strict=True))
                found.setdefault(cell, set()).add(self.people.index[place[row]])
        return dict(sorted(found.items(), key=lambda item: terms.rank(item[0])))

    @cached_property
    def _people_of_trials(self) -> tuple[Indices, pd.Index]:
        return pd.factorize(self.trials.table["participant"])

    def coded(self, unit: Unit) -> Coded:
        return self._code(unit)[0]

    def weights(self, unit: Unit) -> dict[str, tuple[Indices, Floats]]:
        """For each parameter: its columns in the unit, and their weights on the person's
        coefficients in the population's terms."""
        found = {}
        for name, (columns, cells) in self._code(unit)[1].items():
            terms, wider = self.terms[name], self.population[name]
            given = [f for f in self.by if f in wider.variables]
            levels = {f: wider.variables[f].basis([unit.names[f]]) for f in given}
            if self.is_by_cell(name):
                bases = {f: wider.variables[f].basis(values) for f, values in cells.items()}
                found[name] = columns, wider.rows(levels | bases, len(columns)).matrix
            else:
                found[name] = columns, terms.within_wider(wider, levels)[cells]
        return found

    def _code(self, unit: Unit) -> tuple[Coded, dict[str, Any]]:
        """Also gives each parameter's columns, with their cells' levels or their places."""
        if unit.digest in self._coded:
            return self._coded[unit.digest]
        rows = unit.rows if self.spec.model.independent_trials else unit.person
        is_own = np.isin(rows, unit.rows)
        columns, parts, origins, unused = list[Column](), [], {}, list[str]()
        for parameter in self.spec.free:
            name, bears = parameter.name, self._bears[parameter.name][rows] & is_own
            parameter = replace(
                parameter, default=self._defaults.get((unit.digest, name), parameter.default)
            )
            code = (
                self._by_coefficient
                if name in self.terms and not self.is_by_cell(name)
                else self._by_cell
            )
            own, coding, kept, origin = code(parameter, rows, bears, is_own)
            places = np.where(kept, len(columns) + np.cumsum(kept) - 1, -1)
            if kept.any():
                origins[name] = places[kept], origin
            columns += [column for column, is_kept in zip(own, kept, strict=True) if is_kept]
            unused += [
                c.name for c in own if c.name not in coding.names and c.parameter is parameter
            ]
            parts.append((coding, places))
        codings = [
            coding._replace(
                predictor=coding.predictor.moved(places, len(columns)),
                report=coding.report.moved(places, len(columns)),
                cells=None if coding.cells is None else places,
            )
            for coding, places in parts
        ]
        table = self.trials.table.iloc[rows].reset_index(drop=True)
        scored = is_own & table[self.spec.task.outcome].notna().to_numpy()
        tables = np.zeros(len(rows), np.intp)
        coded = Coded(self.spec, table, scored, is_own, columns, codings, unused, tables)
        self._coded[unit.digest] = coded, origins
        return coded, origins

    def _labels(self, parameter: Parameter, factors: Sequence[str]) -> list[str]:
        """The factors that name a person's cells: not those that only the scores have."""
        nodes = {Variable.name_of(node): node for node in self.spec.formula(parameter).nodes}
        from_scores = self._score_columns
        return [f for f in factors if not set(nodes[f].columns()) <= from_scores]

    @cached_property
    def _score_columns(self) -> set[str]:
        scores = self.trials.scores
        return set() if scores is None else set(scores) - set(self.trials.table)

    def _by_cell(
        self, parameter: Parameter, rows: Indices, bears: Mask, is_own: Mask
    ) -> tuple[list[Column], Coding, Mask, Any]:
        terms = self.terms.get(parameter.name)
        factors = self._labels(parameter, terms.slopes()[()] if terms else parameter.factors)
        # A trial of another unit is given the value of this one's first.
        like = np.where(is_own, rows, rows[is_own][0])
        of_trial, first = distinct([0 * rows, *(self._arrays[f][like] for f in factors)])
        levels = {f: self._arrays[f][like[first]] for f in factors}
        names = [
            column_name(parameter.name, [own[k] for own in levels.values()])
            for k in range(len(first))
        ]
        informed = np.bincount(of_trial, bears) > 0
        role: Any = "own" if terms and terms.personal else "shared"
        identity = np.diag(informed.astype(float))
        shown = np.flatnonzero(informed).tolist()
        if terms:
            shown.sort(key=lambda k: terms.rank(tuple((f, own[k]) for f, own in levels.items())))
        coding = Coding(
            parameter,
            of_trial,
            Predictor(identity),
            informed,
            [names[k] for k in shown],
            Predictor(identity[shown]),
            np.arange(len(first)),
            parameter.name not in self.within_problems,
        )
        cells = {f: own[informed] for f, own in levels.items()}
        return [Column(name, parameter, role) for name in names], coding, informed, cells

    def _by_coefficient(
        self, parameter: Parameter, rows: Indices, bears: Mask, is_own: Mask
    ) -> tuple[list[Column], Coding, Mask, Any]:
        terms = self.terms[parameter.name]
        within = dict.fromkeys(
            v for part in (*terms.within, *(i.part for i in terms.items)) for v in part
        )
        values = {
            name: self._arrays[name][rows] for name in (*within, *(i.column for i in terms.items))
        }
        of_trial, first = distinct([0 * rows, *values.values()])
        bases: dict[Any, Any] = {v: terms.variables[v].basis(values[v][first]) for v in within}
        bases |= {i: pd.Index(i.levels).get_indexer(values[i.column][first]) for i in terms.items}
        predictor, informed = terms.rows(bases, len(first)), np.bincount(of_trial, bears) > 0
        kept = np.full(terms.size, bears.any())
        for one in terms.items:
            kept[terms.places[one]] = predictor.matrix[informed][:, terms.places[one]].any(axis=0)
        quantities = self._quantities(terms, rows[bears])
        reports = [terms.rows(*terms.setting(quantity)) for quantity in quantities]
        report = Predictor.stacked([terms.rows({}, 0), *reports])
        names = [quantity.name() for quantity in quantities]
        coding = Coding(parameter, of_trial, predictor.only(informed), informed, names, report)
        return _coefficient_columns(terms), coding, kept, kept

    def _quantities(self, terms: Terms, rows: Indices) -> list[Quantity]:
        """One person's values and slopes."""
        found = []
        for part, every in terms.slopes().items():
            if len(rows) and not any(terms.variables[v].is_between for v in part):
                factors = self._labels(terms.parameter, every)
                levels = [self._arrays[f][rows] for f in factors]
                cells = [
                    tuple((f, own[k]) for f, own in zip(factors, levels, strict=True))
                    for k in distinct([0 * rows, *levels])[1]
                    if not any(pd.isna(own[k]) for own in levels)
                ]
                found += terms.quantities(part, sorted(cells, key=terms.rank))
        return found


def lay_out(
    spec: Specification, trials: Trials, by: Sequence[str], keys: Collection[str]
) -> Design:
    """For the units with these keys, in their sorted order, as if there were no others."""
    people = keep_participants(trials, {json.loads(key)[0] for key in keys})
    units = [unit for unit in split_into_units(people, by) if unit.key in keys]
    return Design(spec, people, sorted(units, key=lambda unit: unit.key), by)


def _coefficient_columns(terms: Terms) -> list[Column]:
    columns, name = [], terms.parameter.name
    for part, places in terms.places.items():
        is_term = part in terms.within
        mean = terms.parameter.axis.mean if part == () else 0.0
        sd = terms.prior_sd(part) if is_term else 1.0
        bounds = (mean - REACH * sd, mean + REACH * sd)
        coefficient = Parameter(f"{name}#", "", mean, bounds, prior=(mean, sd), scale="linear")
        role: Any = "own" if part in terms.personal else "shared" if is_term else "given"
        columns += [Column(f"{name}#{place}", coefficient, role) for place in places]
    return columns
