"""Choosing which columns are features, labels or passengers, and how each is converted."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from hillfold.errors import InputError
from hillfold.schema import Schema
from hillfold.storage.tables import numbers
from hillfold.storage.tables.cells import counted, is_unnamed, listed
from hillfold.storage.tables.columns import (
    CategoryColumn,
    Column,
    LabelColumn,
    NumberColumn,
    shown,
    spacing_key,
    spelling_key,
    usual_spellings,
)
from hillfold.storage.tables.identifiers import why_identifier
from hillfold.storage.tables.inference import Judge, Kind
from hillfold.storage.tables.source import Source

_UNUSABLE = {Kind.DATES: "dates or times", Kind.OTHER: "neither numbers nor text"}


@dataclass(frozen=True)
class Wishes:
    """The columns that the user named. An entry may list several, with commas between."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # by role, such as "target"
    classifying: bool = True  # clustering takes no categories, and makes infinite rows noise


@dataclass
class Selection:
    features: list[Column]
    labels: dict[str, LabelColumn]
    kept: list[Column]
    left_out: dict[str, str]  # with the reason for each
    # Features that are empty in the sample, and are dropped if the rest of them is too.
    doubtful: list[Column] = field(default_factory=list)


def select(source: Source, wishes: Wishes) -> Selection:
    """The columns to fit on: those named, or all that describe the rows."""
    judge = Judge(source)
    labels = {role: find_column(source, name) for role, name in wishes.labels.items()}
    categorical = set(find_columns(source, wishes.categorical))
    names, left_out = _choose(judge, wishes, labels, categorical)
    features: list[Column] = [
        _category(source, name)
        if name in categorical or (wishes.classifying and judge.content(name).kind is Kind.TEXT)
        else _number(judge, name, wishes)
        for name in names
    ]
    return Selection(
        features,
        {role: _label(source, name) for role, name in labels.items()},
        _kept(source, wishes),
        left_out,
        [column for column in features if judge.content(column.source).kind is Kind.EMPTY],
    )


def select_for_model(source: Source, wishes: Wishes, schema: Schema) -> Selection:
    """A fitted model's columns: by name, or in order where the model or the file has no names."""
    judge = Judge(source)
    n_features, names, categories = schema
    found = _model_columns(judge, wishes, names, n_features)
    features: list[Column] = []
    for position, name in enumerate(found):
        if position in categories:
            column: Column = _category(source, name, categories[position])
        else:
            advice = "the model was fitted on numbers, so correct or empty the cell"
            column = replace(_number(judge, name, wishes), advice=advice)
        features.append(replace(column, name=names[position] if names else name))
    unused = set(source.names).difference(found)
    left_out = {name: "not in the model" for name in _reported(judge) if name in unused}
    return Selection(features, {}, _kept(source, wishes), left_out)


def find_columns(source: Source, entries: Sequence[str]) -> list[str]:
    wanted = [n for e in entries for n in ([e] if source.matches(e) else e.split(",")) if n.strip()]
    return list(dict.fromkeys(find_column(source, name) for name in wanted))


def find_column(source: Source, wanted: str) -> str:
    """A column by name, or by position from 1 (or from -1, the last)."""
    matches, names = source.matches(wanted), source.names
    if len(matches) > 1:
        raise InputError(f"{source.location}: {wanted!r} could be any of {listed(matches)}")
    if matches:
        return matches[0]
    if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", wanted) and 0 < abs(position := int(wanted)) <= len(
        names
    ):
        return names[position - (position > 0)]
    if not source.has_header:
        hint = f"it has no header, so give a position from 1 to {len(names)}"
    elif close := difflib.get_close_matches(wanted, names, 1):
        hint = f"did you mean {close[0]!r}?"
    else:
        hint = f"its columns are {listed(names)}"
    raise InputError(f"{source.location} has no column {wanted!r}; {hint}")


def _reported(judge: Judge) -> list[str]:
    """The columns, without the nameless and empty ones that trailing separators make."""
    source = judge.source
    if not source.is_whole and not source.has_header:
        return source.names
    return [n for n in source.names if not is_unnamed(n) or judge.content(n).kind is not Kind.EMPTY]


def _choose(
    judge: Judge, wishes: Wishes, labels: Mapping[str, str], categorical: set[str]
) -> tuple[list[str], dict[str, str]]:
    source = judge.source
    named = find_columns(source, wishes.columns)
    for role, name in labels.items():
        if name in named:
            raise InputError(f"column {name!r} cannot be both a feature and the {role}")
    barred = dict.fromkeys(find_columns(source, wishes.exclude), "excluded")
    chosen, left_out, wanted = [], {}, set(named)
    for name in dict.fromkeys([*named, *_reported(judge)]):
        if name in labels.values():
            continue
        reason = barred.get(name) or ("not in --columns" if named and name not in wanted else None)
        reason = reason or _why_unfit(judge, name, name in wanted, name in categorical)
        if reason is None and not wishes.classifying and name not in wanted:
            reason = "text" if judge.content(name).kind is Kind.TEXT else None
        if reason is None:
            chosen.append(name)
        else:
            left_out[name] = reason
    if not chosen:
        reasons = listed([f"{name} ({reason})" for name, reason in left_out.items()])
        hint = f"left out: {reasons}" if reasons else "it has only labels"
        raise InputError(f"{source.location} has no columns to use as features; {hint}")
    return chosen, left_out


def _why_unfit(judge: Judge, name: str, wanted: bool, categorical: bool) -> str | None:
    kind = judge.content(name).kind
    if kind is Kind.EMPTY:
        return "empty" if judge.source.is_whole else None
    if categorical:
        return None
    if wanted and kind in _UNUSABLE:
        raise InputError(
            f"{judge.source.location}, column {name!r} holds {_UNUSABLE[kind]}; "
            "convert it to numbers or leave it out"
        )
    return None if wanted else _UNUSABLE.get(kind) or why_identifier(judge.source, name, kind)


def _model_columns(
    judge: Judge, wishes: Wishes, names: Sequence[str] | None, n_features: int
) -> list[str]:
    source = judge.source
    has_names = names is not None and not all(map(is_unnamed, names))
    if not wishes.columns and names and has_names and source.has_header:
        if lacking := [name for name in names if not source.matches(name)]:
            raise InputError(f"{source.location} lacks the model's columns {listed(lacking)}")
        return [find_column(source, name) for name in names]
    excluded = set(find_columns(source, wishes.exclude))
    found = find_columns(source, wishes.columns) or source.names
    found = [name for name in found if name not in excluded]
    if len(found) != n_features and not wishes.columns:
        if names and not has_names and not excluded and all(map(source.matches, names)):
            return list(names)  # a file like the one it was fitted on, labels and all
        found = _choose(judge, wishes, {}, set())[0]
    if len(found) != n_features:
        raise InputError(
            f"{source.location} has {counted(len(found), 'column')} to match in order with the "
            f"model's {n_features}{f' ({listed(names)})' if names else ''}; "
            "choose them with --columns or --exclude"
        )
    return found


def _number(judge: Judge, name: str, wishes: Wishes) -> NumberColumn:
    single = judge.source.head[0].table[name].type == pa.float32()
    kind = pa.float32() if single else pa.float64()
    options = "--categorical or --exclude" if wishes.classifying else "--exclude"
    advice = f"correct or empty the cell, or name the column in {options}"
    return NumberColumn(name, name, kind, judge.number_style(name), wishes.classifying, advice)


def _by_frequency(source: Source, name: str) -> list[str]:
    """The sample's different values without spaces around them, commonest first."""
    counts: Counter[str] = Counter()
    try:
        found = pc.value_counts(source.sample(name).cast(pa.string()).drop_null())
    except pa.ArrowException:
        return []  # Converting the column will name the cause.
    for value, count in zip(*(part.to_pylist() for part in found.flatten()), strict=True):
        counts[value.replace("\0", "").strip()] += count
    return sorted(counts, key=lambda value: (-counts[value], value))


def _category(source: Source, name: str, known: Sequence[str] | None = None) -> CategoryColumn:
    key: Callable[[str], str] = spacing_key if source.options.case_sensitive else spelling_key
    values = [v for v in _by_frequency(source, name) if v.lower() not in numbers.MISSING_TEXT]
    if known is not None:
        key = key if len(set(map(key, known))) == len(known) else str
        spellings = usual_spellings(known, key)
        if unseen := [shown(value) for value in values if key(value) not in spellings]:
            source.notes.append(
                f"column {name!r}: new to the model, so missing: {listed(unseen, 3)}"
            )
        return CategoryColumn(name, name, pa.string(), key, spellings)
    spellings = usual_spellings(values, key)
    for value in values:
        if spacing_key(value) != spacing_key(usual := spellings[key(value)]):
            source.notes.append(
                f"column {name!r}: read {shown(value)} as {shown(usual)}, and others like it; "
                "--case-sensitive keeps them apart"
            )
            break
    return CategoryColumn(name, name, pa.string(), key, spellings)


def _label(source: Source, name: str) -> LabelColumn:
    values = _by_frequency(source, name)
    column = LabelColumn(name, name, pa.string(), spellings=usual_spellings(values, spacing_key))
    doubtful = [value for value in values if value and value.lower() in numbers.MISSING_TEXT]
    if sum(map(numbers.is_number, values)) >= max(1, len(values) - len(doubtful)):
        return replace(column, missing=numbers.MISSING_TEXT)
    if doubtful:
        source.notes.append(f"column {name!r}: {shown(doubtful[0])} is a label like any other")
    return column


def _kept(source: Source, wishes: Wishes) -> list[Column]:
    kinds = {name: source.sample(name).type for name in find_columns(source, wishes.keep)}
    for name, kind in kinds.items():
        if pa.types.is_nested(kind) or "binary" in str(kind):
            raise InputError(f"{source.location}, column {name!r} holds {kind}; it cannot be kept")
    return [
        Column(name, name, kind.value_type if pa.types.is_dictionary(kind) else kind)
        for name, kind in kinds.items()
    ]
