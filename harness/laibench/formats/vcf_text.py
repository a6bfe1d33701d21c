"""Parsing the records of a text VCF. htslib takes ten times as long, and holds the GIL.

Only what decides a genotype is kept. A call's other values are checked against their types.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from laibench.core.arrays import IntArray, UIntArray
from laibench.core.genotypes import MISSING
from laibench.formats.vcf_batch import ABSENT, RecordBatch, RecordKind
from laibench.formats.vcf_values import FINISHED, TRANSITIONS, first_state
from laibench.runtime.jit import inlined, kernel

_TAB, _NEWLINE, _RETURN, _COLON, _DOT, _BAR, _SLASH, _ZERO, _NINE = b"\t\n\r:.|/09"
_CHROM, _POS, _ID, _REF, _ALT, _QUAL, _FILTER, _INFO, _FORMAT, _CALLS = range(10)
_DAMAGED = -1
_MOST_DIGITS = 12
# The names that a header could declare.
_NAME, _KEY = re.compile(r"[^#,\s]([^,]*[^,\s])?"), re.compile(r"[^,\s]*")

# A value's type is its first state in TRANSITIONS, or one of these. _END follows the last key.
_GENOTYPE, _END = -1, -2
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


@kernel
def _fixed_columns(
    text: UIntArray, starts: IntArray, position: IntArray, digest: UIntArray, cells: IntArray
) -> None:
    """Each line's POS, a hash of the columns that make its kind, and where its calls start."""
    for row in range(len(position)):
        at, column, digits, value, hashed = np.uint64(starts[row]), _CHROM, 0, 0, _FNV_START
        while column < _CALLS and text[at] != _NEWLINE:
            byte = text[at]
            if column == _POS and byte != _TAB:
                digits += 1 if _ZERO <= byte <= _NINE else _MOST_DIGITS + 1
                value = 10 * value + byte - _ZERO
            elif column != _ID and column != _QUAL and column != _INFO:
                hashed = (hashed ^ np.uint64(byte)) * _FNV_PRIME
            column += byte == _TAB
            at += np.uint64(1)
        sound = column >= _INFO and 0 < digits <= _MOST_DIGITS
        position[row] = value if sound else _DAMAGED
        digest[row], cells[row] = hashed + np.uint64(column), at


@inlined
def _read_plain_calls(words: UIntArray, calls: IntArray, row: int) -> bool:
    """Read cells of four bytes, such as `0|1` and a tab, many at once. False if any is not so."""
    plain = True
    for person in range(len(words)):
        word = words[person]
        first, mark, second = np.uint8(word), np.uint8(word >> 8), np.uint8(word >> 16)
        plain &= (np.uint8(word >> 24) == _TAB) & ((mark == _BAR) | (mark == _SLASH))
        plain &= (first == _DOT) | ((first >= _ZERO) & (first <= _NINE))
        plain &= (second == _DOT) | ((second >= _ZERO) & (second <= _NINE))
        calls[0, row, person] = MISSING if first == _DOT else first - _ZERO
        calls[1, row, person] = MISSING if second == _DOT else second - _ZERO
        calls[2, row, person] = mark == _BAR
    return plain


@inlined
def _read_genotype(
    text: UIntArray, at: np.uint64, calls: IntArray, row: int, person: int
) -> tuple[np.uint64, int]:
    """Where the genotype at `at` ends, and its number of alleles, which is 0 if it is none."""
    copies, step = 0, np.uint64(1)
    while True:
        allele = MISSING
        if text[at] == _DOT:
            at += step
        else:
            while _ZERO <= text[at] <= _NINE:
                allele = 10 * (allele if allele > 0 else 0) + text[at] - _ZERO
                allele = allele if allele < 127 else 127
                at += step
            if allele == MISSING:
                return at, 0
        if copies < 2:
            calls[copies, row, person] = allele
        copies += 1
        if text[at] != _BAR and text[at] != _SLASH:
            return at, copies
        calls[2, row, person] = text[at] == _BAR
        at += step


@kernel
def _read_calls(
    text: UIntArray,
    cells: IntArray,
    ends: IntArray,
    kind: IntArray,
    types: IntArray,
    phase_set_field: IntArray,
    leading_marks: bool,
    transitions: IntArray,
    ploidy: IntArray,
    calls: IntArray,
    phase_sets: IntArray,
) -> int:
    """Fill the last three arrays, and return the number of lines before the first damaged one."""
    people, step = calls.shape[2], np.uint64(1)
    for row in range(len(cells)):
        its, start, done = kind[row], cells[row], 0
        if types[its, 0] == _END:
            continue
        # The last cell ends in no tab, so it always takes the general path.
        stop = start + 4 * (people - 1)
        fits = types[its, 0] == _GENOTYPE and types[its, 1] == _END and start < stop < ends[row]
        if fits and _read_plain_calls(text[start:stop].view(np.uint32), calls, row):
            start, done, ploidy[row] = stop, people - 1, 2
        at = np.uint64(start)
        for person in range(done, people):
            calls[0, row, person], calls[1, row, person], calls[2, row, person] = MISSING, ABSENT, 1
            field = 0
            while True:
                value_type = types[its, field]
                if value_type == _END:
                    return row
                if value_type == _GENOTYPE:
                    if leading_marks and (text[at] == _BAR or text[at] == _SLASH):
                        at += step
                    at, copies = _read_genotype(text, at, calls, row, person)
                    if copies == 0:
                        return row
                    if copies > ploidy[row]:
                        ploidy[row] = copies
                else:
                    state, hashed = transitions[value_type, text[at]], 0
                    while state >= 0:
                        hashed = 257 * hashed + text[at] - _DOT  # So that missing is 0.
                        at += step
                        state = transitions[state, text[at]]
                    if state != FINISHED:
                        return row
                    if field == phase_set_field[its]:
                        phase_sets[row, person] = hashed
                if text[at] != _COLON:
                    break
                at += step
                field += 1
            if person < people - 1:
                if text[at] != _TAB:
                    return row
                at += step
        while text[at] == _TAB or text[at] == _RETURN:
            at += step
        if text[at] != _NEWLINE:
            return row
    return len(cells)


@dataclass(frozen=True)
class TextParser:
    """What the header says of the records.

    value_types: the declared type of each FORMAT key.
    leading_marks: whether a call may open with a phase mark, as from VCF 4.4.
    """

    people: int
    value_types: Mapping[str, str]
    leading_marks: bool

    def _described(self, start: bytes) -> tuple[RecordKind, list[str]] | None:
        """The kind and FORMAT keys of a line, from its fixed columns. None if they are unsound."""
        columns = start.rstrip(b"\r").split(b"\t")
        if len(columns) <= _INFO:
            return None
        contig, ref, alt, filters = (columns[at].decode() for at in (_CHROM, _REF, _ALT, _FILTER))
        keys = columns[_FORMAT].decode().split(":") if len(columns) > _CALLS else []
        is_named = _NAME.fullmatch(contig) and _NAME.fullmatch(filters or ".")
        if not (is_named and all(map(_KEY.fullmatch, keys))) or "." in keys[1:] or b"\0" in start:
            return None
        alts = () if alt == "." else tuple(alt.split(","))
        passes = filters.removesuffix(";") in ("PASS", ".", "")
        return RecordKind(contig, ref, alts, passes, "PS" in keys), keys

    def _types(self, formats: list[list[str]]) -> IntArray:
        types = np.full((len(formats), max(map(len, formats)) + 2), _END, np.int8)
        for row, keys in zip(types, formats, strict=True):
            row[: len(keys)] = [first_state(self.value_types.get(key)) for key in keys]
            if "GT" in keys:
                row[keys.index("GT")] = _GENOTYPE
        return types

    def parse(self, lines: bytes) -> tuple[RecordBatch | None, bool]:
        """The records of whole lines up to any malformed one, and whether that is all of them."""
        text = np.frombuffer(lines, np.uint8)
        ends = np.flatnonzero(text == _NEWLINE)
        starts = np.append(0, ends[:-1] + 1)
        position, cells = np.empty_like(ends), np.empty_like(ends)
        digest = np.empty(len(ends), np.uint64)
        _fixed_columns(text, starts, position, digest, cells)
        _, first, kind = np.unique(digest, return_index=True, return_inverse=True)
        described = [self._described(lines[starts[row] : cells[row]]) for row in first]
        unsound = (position == _DAMAGED) | np.array([not each for each in described])[kind]
        if unsound.any():
            return self._before(lines, starts[unsound.argmax()])
        kinds, formats = map(list, zip(*filter(None, described), strict=True))
        phase_set_field = np.array([keys.index("PS") if "PS" in keys else -1 for keys in formats])
        shape = len(ends), self.people
        ploidy, calls = np.zeros(len(ends), np.int64), np.empty((3, *shape), np.int8)
        sets = np.zeros(shape if phase_set_field.max() >= 0 else (0, 0), np.int64)
        layout = kind, self._types(formats), phase_set_field, self.leading_marks, TRANSITIONS
        sound = _read_calls(text, cells, ends, *layout, ploidy, calls, sets)
        if sound < len(ends):
            return self._before(lines, starts[sound])
        return RecordBatch(kinds, kind, position, ploidy, calls, sets), True

    def _before(self, lines: bytes, stop: int) -> tuple[RecordBatch | None, bool]:
        return self.parse(lines[:stop])[0] if stop else None, False
