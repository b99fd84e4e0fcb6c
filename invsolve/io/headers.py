"""Which of a table's headers is which column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from invsolve.errors import InputError
from invsolve.io.inputs import listed, quoted
from invsolve.problem.columns import header_key, how_to_map, nearest, split_unit
from invsolve.problem.units import LENGTHS


@dataclass(frozen=True)
class Wanted:
    """The columns that a table must and may have, and the user's own headers for some of them."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    renamed: Mapping[str, str]

    @property
    def names(self) -> tuple[str, ...]:
        return self.required + self.optional

    def matches(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """The positions that answer to each name. A header that fits as a whole is not searched for a unit."""
        sought = {header_key(name): name for name in self.names if name not in self.renamed}
        sought |= {header_key(header): name for name, header in self.renamed.items()}
        found: dict[str, list[int]] = {}
        for index, header in enumerate(headers):
            if header and (name := sought.get(header_key(header)) or sought.get(header_key(split_unit(header)[0]))):
                found.setdefault(name, []).append(index)
        for name, header in self.renamed.items():
            if exact := [index for index in found.get(name, []) if headers[index] == header]:
                found[name] = exact
        if "value" in found:
            found.pop("drawdown", None)
        if len(found.get("name", ())) > 1:  # a label changes no answer, so the first will do
            del found["name"][1:]
        return found

    def locate(self, place: str, headers: Sequence[str]) -> dict[str, int]:
        """The position of each column that is present. `place` names the header's line."""
        found = self.matches(headers)
        for name, positions in found.items():
            if len(positions) > 1:
                twins = " and ".join(f"{index + 1} ({quoted(headers[index])})" for index in positions[:2])
                raise InputError(f"{place}: columns {twins} are both {name}; remove or rename one")
        extra = [header for index, header in enumerate(headers) if header and [index] not in found.values()]
        for name in self.names:
            # One mapping may serve all tables, and only some of them have labels.
            if name not in found and (name in self.required or (name in self.renamed and name != "name")):
                raise InputError(self._missing(place, name, headers, extra))
        return {name: found[name][0] for name in self.names if name in found}

    def _missing(self, place: str, name: str, headers: Sequence[str], extra: Sequence[str]) -> str:
        header = self.renamed.get(name, name)
        near = nearest(header, extra, 0.6) or nearest(name, extra, 0.6)
        mend = f"if it is {quoted(near)}, rename it" if near else "add it"
        remedy = f"{mend}, or {how_to_map(name, near or 'HEADER')}"
        return f"{place}: no column {quoted(header)} among {listed(filter(None, headers))}; {remedy}"


def is_unit(cell: str) -> bool:
    return header_key(cell) in LENGTHS or bool(re.fullmatch(r"[(\[][^\W\d].*[)\]]", cell))
