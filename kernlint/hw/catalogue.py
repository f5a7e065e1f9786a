"""Find a GPU by any of its names, and build it from the TOML tables in `data/`.

A table `extends` another and overrides its fields, except that `extensions`, `features`, `sources` and
`unconfirmed` add up. Setting a field confirms it, unless the same table lists it as unconfirmed.

A card that is only a size of its architecture is a row of `cards.csv` instead.

Importing a TOML parser and running it is slow, so what it gives is kept in the cache folder.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, get_args

from kernlint.derived import derived
from kernlint.hw.gpu import Family, Gpu, mali_cores, name_key
from kernlint.options import UsageError

Table = dict[str, Any]

_FILES = ("terascale", "amd", "nvidia", "intel", "mobile")
# What a driver adds to the name of a card that differs only in its memory or its connector.
_VARIANT = re.compile(
    r"\b(pcie|sxm\d?|nvl|\d+ ?gb|hbm\w+|gpu|immortalis"
    r"|with max-q design|(max-q )?(workstation|server) edition)\b",
    re.I,
)
_MISSPELT, _UNRELATED = 0.8, 0.5  # likenesses of two names


def read_data(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "data", name), encoding="utf-8") as file:
        return file.read()


@cache
def read_toml(name: str) -> Table:
    document: Table = derived(name, read_data(f"{name}.toml"), _parse_toml)
    return document


def _parse_toml(text: str) -> Table:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


@cache
def tables(kind: str) -> dict[str, Table]:
    """Each `[card.NAME]` or `[architecture.NAME]` table, by name."""
    return {name: table for file in _FILES for name, table in read_toml(file).get(kind, {}).items()}


def source_titles() -> dict[str, str]:
    """What each key in a GPU's `sources` stands for."""
    return read_toml("sources")


def find_gpu(name: str, extra: Iterable[Gpu] = ()) -> Gpu:
    """The GPU with this card, target or device name. Those in `extra` come before the built-in ones."""
    extra = tuple(extra)
    gpu = match_gpu(name, extra)
    if gpu is None:
        raise UsageError(_unknown(name, extra))
    return gpu


def match_gpu(name: str, extra: Iterable[Gpu] = ()) -> Gpu | None:
    """As `find_gpu`, with `None` for an unknown name."""
    key = name_key(name)
    if not key:
        return None
    for gpu in extra:
        if key in map(name_key, (gpu.name, *gpu.aliases)):
            return gpu
    card = _card_named(name) or _card_named(_VARIANT.sub(" ", name))
    if card is None:
        return None
    cores = mali_cores(name) if _card(card).family == "mali" else None
    return build({**_card_fields(card), "compute_units": cores}) if cores else _card(card)


def _card_named(name: str) -> str | None:
    key, cards = name_key(name), tables("card")

    def is_called(card: str) -> bool:
        fields = _own_fields(card)
        return key in map(name_key, (card, fields["title"], *fields.get("aliases", ())))

    likely = [card for card in cards if card == name or name.lower() in cards[card].get("aliases", ())]
    return next(filter(is_called, likely), None) or next(filter(is_called, (*_rows(), *cards)), None)


@cache
def all_gpus() -> tuple[Gpu, ...]:
    """Every built-in card, by vendor and then by age."""
    families = get_args(Family)
    gpus = map(_card, (*tables("card"), *_rows()))
    return tuple(sorted(gpus, key=lambda gpu: (families.index(gpu.family), gpu.generation)))


@cache
def _card(name: str) -> Gpu:
    return build(_card_fields(name))


def _card_fields(name: str) -> Table:
    return {**_flatten(_own_fields(name)), "name": name}


def _own_fields(card: str) -> Table:
    return tables("card").get(card) or _rows()[card]


@cache
def _rows() -> dict[str, Table]:
    """The cards of `cards.csv`, as the tables that they stand for. `source` confirms the compute units."""
    import csv

    cards = {}
    for row in csv.DictReader(read_data("cards.csv").splitlines()):
        fields: Table = {
            "extends": row["extends"],
            "title": row["title"],
            "target": row["target"] or None,
            "compute_units": int(row["compute_units"]),
            "aliases": row["aliases"].split(";") if row["aliases"] else [],
            "sources": row["source"].split(),
            "unconfirmed": [] if row["source"] else ["compute_units"],
        }
        if row["target"].startswith("sm_"):
            fields["generation"] = int(row["target"].removeprefix("sm_"))
        cards[row["name"]] = fields
    return cards


def _flatten(own: Table) -> Table:
    return merge(_flatten(tables("architecture")[own["extends"]]), own) if "extends" in own else own


def merge(base: Table, own: Table) -> Table:
    merged = {**base, **own}
    del merged["extends"]
    doubts = [field for field in base.get("unconfirmed", ()) if field not in own]
    merged["unconfirmed"] = sorted({*doubts, *own.get("unconfirmed", ())})
    for field in ("extensions", "features", "sources"):
        merged[field] = list(dict.fromkeys([*base.get(field, ()), *own.get(field, ())]))
    return merged


def build(fields: Table) -> Gpu:
    """The GPU of a flattened table, with the fields that follow from others filled in."""
    gpu = Gpu(**{field: _frozen(value) for field, value in fields.items()})
    widths = gpu.simd_widths or (gpu.wave,)
    doubts = gpu.unconfirmed
    if not gpu.max_group_dimensions and "max_group_size" in doubts:
        doubts = tuple(sorted({*doubts, "max_group_dimensions"}))
    return gpu._replace(
        simd_widths=widths,
        lockstep_lanes=gpu.lockstep_lanes or widths[0],
        default_max_group_size=min(gpu.default_max_group_size or gpu.max_group_size, gpu.max_group_size),
        max_group_dimensions=gpu.max_group_dimensions or (gpu.max_group_size,) * 3,
        typical_group_size=min(gpu.typical_group_size, gpu.max_group_size),
        default_max_registers=min(gpu.default_max_registers or gpu.max_registers, gpu.max_registers),
        stack_extra_in_loop=gpu.stack_extra_in_loop or gpu.stack_extra,
        constant_bytes=gpu.constant_bytes or None,  # TOML has no null
        unconfirmed=doubts,
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _unknown(name: str, extra: tuple[Gpu, ...]) -> str:
    suggestions = ", ".join(_similar_names(name_key(name), (*extra, *all_gpus()))[:3])
    guess = f"; did you mean {suggestions}?" if suggestions else "."
    return f"unknown GPU {name!r}{guess} `kernlint gpus` lists the known ones"


def _similar_names(key: str, gpus: tuple[Gpu, ...]) -> list[str]:
    """The closest first, and all of one vendor. The letters in front of a model's number must agree."""
    from difflib import SequenceMatcher

    def series(text: str) -> str:
        return re.split(r"\d", text)[0]

    scored = []
    for gpu in gpus:
        for spelling in gpu.name, *gpu.aliases:
            known = name_key(spelling)
            is_transposed = sorted(key) == sorted(known)
            likeness = 1.0 if is_transposed else SequenceMatcher(None, key, known).ratio()
            same_series = series(key) == series(known) and (len(series(key)) > 1 or len(key) == len(known))
            is_related = same_series or (len(key) > 3 and (key in known or likeness >= _MISSPELT))
            if is_related and likeness >= _UNRELATED:
                scored.append((likeness, gpu.vendor, spelling))
    scored.sort(key=lambda each: -each[0])
    return [spelling for _, vendor, spelling in scored if vendor == scored[0][1]]
