"""Reads and writes the words of a row, at an index that may differ from lane to lane."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from noma_emulator.vectors.bounds import SMALL, Bounds, around
from noma_emulator.vectors.lanes import LANES, UNSET, VECTOR, WORD, Lanes, varies

MOST_WORDS = 2**32 // (4 * LANES)
"""A word's distance from the start of its block must fit in 32 bits."""

_FEW_WORDS = 6
"""To go through so few whole vectors is quicker than to fetch a word for each lane."""


class Row(NamedTuple):
    """With `in_lanes`, each word is a vector. A spare word at the end is for the idle lanes."""

    data: Any
    length: Any
    in_lanes: bool
    known: tuple[Bounds, ...] = ()
    """The bounds of each word, or nothing if each may be any small integer."""


def constant_row(lanes: Lanes, values: tuple[Any, ...]) -> Row:
    b = lanes.builder
    words = ir.ArrayType(WORD, len(values) + 1)([*map(lanes.word, (*values, 0))])
    data = cgutils.global_constant(b, b.module.get_unique_name("table"), words)
    known = tuple(map(lanes.bounds, values))
    return Row(b.bitcast(data, WORD.as_pointer()), len(values), False, known)


def _address(lanes: Lanes, row: Row, index: Any) -> Any:
    b = lanes.builder
    data = b.bitcast(row.data, VECTOR.as_pointer()) if row.in_lanes else row.data
    return b.gep(data, [b.zext(lanes.word(index), cgutils.intp_t)])


def _shared(lanes: Lanes, row: Row, index: Any) -> Any:
    """Return the address for an index that all lanes share."""
    if isinstance(index, int) and index >= 0:
        lanes.furthest[row.length] = max(lanes.furthest.get(row.length, 0), index)
    else:
        lanes.stop_if(lanes.builder.icmp_unsigned(">=", *lanes.alike(index, row.length)))
    return _address(lanes, row, index)


def _clamped(lanes: Lanes, row: Row, index: Any) -> Any:
    """Return an index, or the spare word's if it is outside the row."""
    b, (index, length) = lanes.builder, lanes.alike(index, row.length)
    return b.select(b.icmp_unsigned(">=", index, length), length, index)


def _checked(lanes: Lanes, row: Row, index: Any) -> Any:
    if not lanes.checked:
        return index
    b, inside = lanes.builder, _clamped(lanes, row, index)
    lanes.doubt(b.sub(*lanes.alike(b.sub(lanes.word(row.length), WORD(1)), inside)))
    return inside


def _candidates(lanes: Lanes, row: Row, index: Any) -> list[tuple[Any, Any]]:
    """Return a condition and an address for each word that an index can mean, if they are few."""
    low, high = lanes.bounds(index).cut_to(SMALL)
    if high - low >= _FEW_WORDS:
        return []
    return [
        (
            lanes.condition(lanes.test(index, "==", word)),
            _address(lanes, row, _clamped(lanes, row, word)),
        )
        for word in range(low, high + 1)
    ]


def _each_lanes(lanes: Lanes, row: Row, index: Any) -> list[Any]:
    """Return the address of each lane's word."""
    b, long = lanes.builder, ir.IntType(64)
    lanes.size += 2 * LANES
    index = lanes.pick(lanes.mask, index, row.length)
    distances = b.mul(index, lanes.spread(4 * (LANES if row.in_lanes else 1)))
    pairs, offsets = b.bitcast(distances, ir.VectorType(long, LANES // 2)), []
    for number in range(LANES // 2):
        # To leave a vector is slow, so two offsets go at once. Empty assembly keeps them together.
        pair = b.extract_element(pairs, WORD(number))
        pair = b.asm(ir.FunctionType(long, [long]), "", "=r,0", [pair], side_effect=False)
        pair.attributes.update(("readnone", "nounwind"))
        offsets += [b.and_(pair, long(0xFFFFFFFF)), b.lshr(pair, long(32))]
    start = b.bitcast(row.data, cgutils.voidptr_t)
    words = (b.bitcast(b.gep(start, [offset]), row.data.type) for offset in offsets)
    return [b.gep(word, [WORD(lane * row.in_lanes)]) for lane, word in enumerate(words)]


def forget(lanes: Lanes, changed: Bounds) -> None:
    """Have these words of the state read again."""
    for key in [key for key in lanes.at_hand if key[0] == "state"]:
        if lanes.bounds(key[1]).meet(changed):
            del lanes.at_hand[key]


def read(lanes: Lanes, row: Row, index: Any) -> Any:
    lanes.word(index)  # This refuses what is no integer.
    key = "state" if row.in_lanes else row.data, index
    return lanes.once(key, lambda: _read(lanes, row, index))


def _read(lanes: Lanes, row: Row, index: Any) -> Any:
    b, (low, high) = lanes.builder, lanes.bounds(index)
    known = row.known[max(low, 0) : max(high + 1, 0)] or [SMALL]
    bounds = around(end for each in known for end in each)
    if isinstance(index, int) and bounds.low == bounds.high:
        return bounds.low
    if not varies(index):
        return lanes.within(bounds, b.load(_shared(lanes, row, index), align=4))
    inside, vector = _checked(lanes, row, index), UNSET
    if few := _candidates(lanes, row, index):
        vector = lanes.spread(b.load(few[0][1]))
        for is_meant, address in few[1:]:
            vector = lanes.pick(is_meant, b.load(address), vector)
    else:
        for lane, address in enumerate(_each_lanes(lanes, row, inside)):
            vector = b.insert_element(vector, b.load(address), WORD(lane))
    return lanes.within(bounds, vector)


def write(lanes: Lanes, row: Row, index: Any, value: Any) -> None:
    forget(lanes, lanes.bounds(index))
    lanes.at_hand["state", index] = lanes.small(value)
    b, value = lanes.builder, lanes.spread(value)
    if not varies(index):
        lanes.assign(_shared(lanes, row, index), value, lanes.mask)
        return
    inside = _checked(lanes, row, index)
    for is_meant, address in (few := _candidates(lanes, row, index)):
        lanes.assign(address, value, b.and_(lanes.mask, is_meant))
    for lane, address in enumerate(() if few else _each_lanes(lanes, row, inside)):
        b.store(b.extract_element(value, WORD(lane)), address)
