"""The steps of one night, each adding to its record. A bad extract raises `InputError`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from diabgpu.data.splits import HoldOut
from diabgpu.data.units import find_units
from diabgpu.errors import InputError
from diabgpu.nightly import checks, drift, gates, holdout
from diabgpu.nightly.config import Config
from diabgpu.nightly.decision import Challenger, Decision, Extract, Finding
from diabgpu.nightly.extract import Reader, Reading
from diabgpu.recipe import Recipe
from diabgpu.records import digest
from diabgpu.store.model import Model
from diabgpu.store.registry import Registry
from diabgpu.validation.results import Evaluation

ACCEPT = "If the extract is right, run once with --accept."
AMPLE_CASES = 1000
"""From here on, fits to two thirds of the rows score so like the final one that 3 folds will do."""


@dataclass(frozen=True)
class Champion:
    """The version in use, and its record from its own night."""

    model: Model
    record: Challenger


class Night:
    """Reads the extract, and holds what the later steps share."""

    def __init__(self, config: Config, recipe: Recipe, registry: Registry, accept: bool) -> None:
        self.config, self.recipe, self.registry, self.accept = config, recipe, registry, accept
        self.decision = Decision()
        self.champion = None
        if name := registry.state.champion:
            record = registry.decision(registry.state[name].decision, Decision).challenger
            assert record
            self.champion = Champion(registry.model(name), record)
        self.reader = Reader(config)
        self._decline = 0.0

    def note(self, **fields: Any) -> None:
        self.decision = replace(self.decision, **fields)

    @cached_property
    def reading(self) -> Reading:
        """The challenger's rows: read as the champion's were, unless the config has changed."""
        if self.champion:
            reading = self.reader.read(self.champion.model.schema)
            if self.champion.record.reading == self.config.reading():
                return reading
        return self.reader.read(None)

    @cached_property
    def rule(self) -> holdout.Rule:
        cohort = self.reading.cohort
        if self.registry.state.n_versions:
            rule = self.registry.read(holdout.FILE, holdout.Rule)
        else:
            rule = holdout.Rule.first(cohort, self.recipe.validation.test_share)
        rule.check(cohort.schema)
        return rule

    @cached_property
    def split(self) -> HoldOut:
        keyed = self.reading if self.rule.patient else self.reader.read(self.rule.schema)
        return self.rule.split(self.reading.cohort, keyed.patient_hashes)

    def check_size(self, before: Extract | None, now: Extract) -> None:
        """Check the extract against the last good one."""
        self.note(extract=now)
        if before:
            self._require(checks.check_size(before, now, self.config.checks))

    def check_columns(self) -> None:
        """Measure drift, and check the columns, against the champion's stored profile."""
        if not self.champion:
            return
        model, record = self.champion.model, self.champion.record
        reading = self.reader.read(model.schema)
        table, rows = reading.cohort.table, holdout.sketch_rows(reading.row_hashes, self.split)
        grown = holdout.has_only_grown(record.rows, rows)
        measure = drift.Drift.of(self.config.drift, grown, self.split.units)
        shifts = [
            *measure.of_columns(model.profile, table.take(self.split.train)),
            measure.of_scores(record.scores, record.test_rows, self._incumbents[0].scores.raw),
        ]
        self._decline = gates.decline(self._incumbents[0], record, grown)
        self.note(drift=tuple(sorted(shifts, key=lambda shift: -shift.effect)))
        found = list(checks.check_columns(table, model.profile, shifts, self.config.checks))
        found.append(checks.check_leaks(self.reading.cohort, self.config.keep))
        self._require([*found, checks.check_ids(record.rows, rows)] if self.rule.patient else found)

    def plan(self, since_search: int) -> Recipe:
        """Return the recipe of the champion's candidate and setting, or else the whole search."""
        notes = [f"{self.split.description}."]
        if self.rule.share != self.recipe.validation.test_share:
            notes.append(f"The held-out share stays {self.rule.share:g}, as on the first night.")
        if reason := next(self._reasons_to_search(since_search), None):
            self.note(search=reason, notes=(*notes, f"A full search ran, because {reason}."))
            return self.recipe
        assert self.champion
        model = self.champion.model
        notes.append(f"The challenger reused the champion's settings of '{model.name}'.")
        self.note(since_search=since_search + 1, notes=tuple(notes))
        candidate = self.recipe.candidates[model.name]
        grid = {name: [value] for name, value in model.provenance.setting.items()}
        classify = replace(candidate.classify, grid=grid, draws=None, keep=None, screen_rows=None)
        # One round of folds is still needed, to calibrate and to place the threshold.
        plan, cases = self.recipe.validation, model.provenance.training_cases
        is_ample = min(cases, model.provenance.training_rows - cases) >= AMPLE_CASES
        folds = min(plan.folds, 3) if is_ample else plan.folds
        return replace(
            self.recipe,
            validation=replace(plan, folds=folds, repeats=1, inner_folds=None),
            candidates={model.name: replace(candidate, classify=classify)},
        )

    def judge(self, version: str, evaluation: Evaluation) -> None:
        """Put the challenger through the gates."""
        result, limits = evaluation.candidates[evaluation.selected], self.config.gates
        new = gates.Contender(version, result.test, result.decision.sigmoid, *self._held_out)
        found = [gates.beats_chance(new, limits)]
        self.note(gates=tuple(found), aucs={c.name: c.auc.value for c in (new, *self._incumbents)})
        if found[0].blocks and all(gates.beats_chance(c, limits).blocks for c in self._incumbents):
            raise InputError(
                f"No model clearly beats chance on this extract: {found[0].detail}. Check that "
                "the outcomes belong to their rows; a small table may need more of them."
            )
        if self.champion:
            (champion, *rivals), record = self._incumbents, self.champion.record
            labels = gates.explains_decline(new, champion, self._decline)
            if labels.verdict == "fail" or self.accept:
                self._require([labels])
            else:
                found.append(labels)
            subgroups = self.reading.cohort.subgroups.take(self.split.test)
            found += gates.compare(new, champion, record, rivals, subgroups, limits)
            if record.recipe != name_recipe(self.recipe) and any(gate.blocks for gate in found):
                hint = (
                    "The threshold or the recipe has changed. If the difference is meant, run "
                    f"`diabgpu registry promote REGISTRY {version} --force`."
                )
                self.note(notes=(*self.decision.notes, hint))

        assert result.cv
        challenger = Challenger(
            version=version,
            auc=new.auc,
            sensitivity=result.decision.performance(result.cv.out_of_fold)["sensitivity"] or 0.0,
            flagged=new.flagged,
            recipe=name_recipe(self.recipe),
            reading=self.config.reading(),
            test_rows=len(new.labels),
            scores=drift.profile_scores(new.scores.raw),
            rows=holdout.sketch_rows(self.reading.row_hashes, self.split),
        )
        self.note(gates=tuple(found), challenger=challenger)

    def _require(self, findings: Iterable[Finding]) -> None:
        found = [
            replace(f, verdict="accepted") if f.blocks and self.accept else f for f in findings
        ]
        self.note(checks=(*self.decision.checks, *found))
        if faults := [finding.detail for finding in found if finding.blocks]:
            raise InputError(f"The extract failed its checks: {'; '.join(faults)}. {ACCEPT}")

    def _reasons_to_search(self, since_search: int) -> Iterator[str]:
        if not self.champion:
            yield "there is no champion yet"
            return
        record = self.champion.record
        if (record.recipe, record.reading) != (name_recipe(self.recipe), self.config.reading()):
            yield "the config differs from the champion's"
        if any(shift.drifted for shift in self.decision.drift):
            yield "the data have drifted"
        if self._decline:
            yield "the champion's AUC has fallen"
        if since_search + 1 >= self.config.search_every:
            yield f"one is due every {self.config.search_every} challengers"

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The held-out rows' labels, and their patients."""
        cohort, test = self.reading.cohort, self.split.test
        patients = None if cohort.groups is None else cohort.groups[test]
        return cohort.labels[test], find_units(cohort.table.take(test), patients)

    @cached_property
    def _incumbents(self) -> list[gates.Contender]:
        """The champion, then the earlier champions that may be better."""
        if not self.champion:
            return []
        models = {self.champion.record.version: self.champion.model}
        models |= {name: self.registry.model(name) for name in self.registry.state.rivals}
        return [
            gates.Contender(
                name,
                model.score(self.reader.read(model.schema).cohort.table.take(self.split.test)),
                model.decision.sigmoid,
                *self._held_out,
            )
            for name, model in models.items()
        ]


def name_recipe(recipe: Recipe) -> str:
    return digest(recipe.candidates)[:16]
