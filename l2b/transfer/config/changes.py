"""Working out how a document differs from what is stored, and writing the difference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Field, Model, ProtectedError

from l2b.transfer.config import values
from l2b.transfer.config.sections import Entry, Section, installed_sections
from ratelimits.core import bulk
from ratelimits.models import Plan, Revision

MOST_PROBLEMS = 50
# Names that people type in any letter case. Paths and URLs are exact.
NAMES = ("code", "name", "action")

Identity = tuple[str, ...]
Entries = Mapping[Section, Iterable[Entry]]


class InvalidConfiguration(Exception):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


@dataclass
class SectionChanges:
    section: Section
    rows: dict[Identity, Model]  # stored and new
    places: dict[Identity, str] = field(default_factory=dict)
    created: list[Model] = field(default_factory=list)
    updated: list[tuple[Model, dict[str, Any]]] = field(default_factory=list)  # with the values before

    @property
    def absent(self) -> list[Model]:
        unnamed = (row for identity, row in self.rows.items() if identity not in self.places)
        return [row for row in unnamed if self.section.is_listed_when_absent(row)]

    def write_updates(self) -> None:
        """One statement for each set of changed columns, since a secret that is rewritten looks changed."""
        alike = defaultdict(list)
        for row, before in self.updated:
            columns = dict(_column(self.section.fields[name], getattr(row, name)) for name in before)
            alike[tuple(columns)].append(columns | {"id": row.pk})
        for rows in alike.values():
            bulk.update(self.section.model, rows)


class ChangeSet:
    """Make and write it inside one transaction."""

    def __init__(self, entries: Entries, *, prune: bool = False) -> None:
        self.prune = prune
        self.effects: list[str] = []
        self.by_model: dict[Any, SectionChanges] = {}
        Revision.objects.wait_for_other_writers()
        Plan.objects.sandbox()
        problems: list[str] = []
        for section in installed_sections():
            changes = self.by_model[section.model] = SectionChanges(section, _stored_rows(section))
            for entry in section.with_stored_secrets(
                entries.get(section, ()), changes.rows.values(), self.effects
            ):
                problems += (f"{entry.place}: {problem}" for problem in self._take(changes, entry))
                if len(problems) >= MOST_PROBLEMS:
                    raise InvalidConfiguration([*problems, "There may be more."])
        if problems:
            raise InvalidConfiguration(problems)

    def write(self) -> None:
        for model, changes in self.by_model.items():
            model.objects.bulk_create(changes.created, batch_size=1000)
            changes.write_updates()
        for model, changes in reversed(self.by_model.items()):
            try:
                model.objects.filter(pk__in=[row.pk for row in self._removed(changes)]).delete()
            except ProtectedError as error:
                user = next(iter(error.protected_objects))
                problem = f"--prune would remove a {changes.section.name} that {user} still uses."
                raise InvalidConfiguration([problem]) from None
        problems = [
            problem
            for changes in self.by_model.values()
            for problem in changes.section.problems_once_written(
                changes.created, [row for row, _ in changes.updated], self.effects
            )
        ]
        if problems:
            raise InvalidConfiguration(list(dict.fromkeys(problems))[:MOST_PROBLEMS])

    def differences(self) -> Iterator[str]:
        for changes in self.by_model.values():
            section = changes.section
            for row in changes.created:
                yield f"+ {section.describe(row)}"
            for row, before in changes.updated:
                for name, old in before.items():
                    old, new = (section.shown(name, _plain(value)) for value in (old, getattr(row, name)))
                    yield f"~ {section.describe(row)}: {name} {old} -> {new}"
            for row in self._removed(changes):
                yield f"- {section.describe(row)}"

    def left_alone(self) -> Iterator[str]:
        """Stored entries that the document does not mention, and that stay."""
        for changes in self.by_model.values():
            for row in changes.absent:
                if not (self.prune and changes.section.may_prune(row)):
                    yield changes.section.describe(row)

    def _removed(self, changes: SectionChanges) -> list[Model]:
        return [row for row in changes.absent if changes.section.may_prune(row)] if self.prune else []

    def _take(self, changes: SectionChanges, entry: Entry) -> list[str]:
        """Put an entry among the changes. Returns its problems."""
        section, problems = changes.section, dict[str, list[str]]()
        given = self._convert(section, entry.values, problems)
        if problems.keys() & section.identity:
            return _lines(problems)
        identity = tuple(
            _identity_part(name, given.get(name, section.fields[name].get_default()))
            for name in section.identity
        )
        if identity in changes.places:
            return [f"It repeats {changes.places[identity]}."]
        changes.places[identity] = entry.place

        if (row := changes.rows.get(identity)) is None:
            given = self._convert(section, section.defaults(entry.values), {}) | given
            row = changes.rows[identity] = section.model(**given)
            changes.created.append(row)
            _validate(section, row, problems)
        else:
            before = {name: getattr(row, name) for name in section.fields}
            for name in given.keys() - section.identity:
                setattr(row, name, given[name])
            _validate(section, row, problems)
            if changed := {name: old for name, old in before.items() if old != getattr(row, name)}:
                changes.updated.append((row, changed))
        return _lines(problems)

    def _convert(
        self, section: Section, typed: dict[str, Any], problems: dict[str, list[str]]
    ) -> dict[str, Any]:
        given = {}
        for name, value in typed.items():
            try:
                if name not in section.fields:
                    raise ValidationError(
                        f"There is no such setting.{values.suggestion(name, section.fields)}"
                    )
                model_field = section.fields[name]
                if name in section.secrets or name.endswith(("_url", "_certificate")):
                    value = values.from_environment(value)
                if model_field.is_relation:
                    given[name] = self._referred(self.by_model[model_field.related_model], values.text(value))
                else:
                    given[name] = values.convert(model_field, value)
            except ValidationError as error:
                problems[name] = error.messages
        return given

    @staticmethod
    def _referred(changes: SectionChanges, name: str) -> Model | None:
        row = changes.rows.get((name.lower(),))
        if name and row is None:
            hint = values.suggestion(name, (identity[0] for identity in changes.rows))
            raise ValidationError(f"There is no {changes.section.name} “{name}”.{hint}")
        return row


def _stored_rows(section: Section) -> dict[Identity, Model]:
    rows = section.stored()
    return {tuple(_identity_part(name, getattr(row, name)) for name in section.identity): row for row in rows}


def _column(model_field: "Field[Any, Any]", value: Any) -> tuple[str, Any]:
    """Its name, and the value as it is stored: a reference as an id, and a secret encrypted."""
    stored = value.pk if isinstance(value, Model) else model_field.get_prep_value(value)
    return model_field.attname, stored


def _identity_part(name: str, value: Any) -> str:
    text = " ".join(str(value or "").split())  # the admin's form ends an expression's lines otherwise
    return text.lower() if isinstance(value, Model) or name in NAMES else text


def _validate(section: Section, row: Model, problems: dict[str, list[str]]) -> None:
    # References are checked here without a query each, and may be to rows not yet saved.
    for name in section.references:
        if not section.fields[name].null and getattr(row, name, None) is None:
            problems.setdefault(name, ["It is required."])
    try:
        row.clean_fields(exclude=[*section.references, *problems])
        if not problems:
            row.clean()
    except ValidationError as error:
        for name, errors in error.update_error_dict({}).items():
            problems[name] = [
                "It is required." if each.code in ("blank", "null") else " ".join(each.messages)
                for each in errors
            ]


def _lines(problems: dict[str, list[str]]) -> list[str]:
    return [
        message if name == NON_FIELD_ERRORS else f"{name}: {message}"
        for name, messages in problems.items()
        for message in messages
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return "(none)" if value in (None, "") else value
