"""Inputs for the property tests of parsers. Random text alone seldom gets past a parser's first check."""

import copy

from hypothesis import strategies as st

# What Python's own conversions trip over: digits that `int` refuses, letters that change length with case.
AWKWARD = ("\0", "\n", " ", "²", "٣", "İ", "ß", "\u202e", "😀", "9" * 20, "9" * 5000)
DEEP = "[" * 5000

scalars = st.sampled_from([None, True, False, 0, 1, -1, 2**63, 10**400, 0.5, "", "x", *AWKWARD[:-1]])
json_values = scalars | st.sampled_from([[], {}, [None], ["x"], [[]], [{}], {"x": 1}, {"type": "x"}])


def made_of(*pieces, most=12):
    """Text of a grammar's own pieces, in any order, with other characters among them."""
    own = st.sampled_from(pieces)
    piece = st.one_of(own, own.map(str), own.map("".join), st.sampled_from(AWKWARD), st.text(max_size=2))
    return st.lists(piece, max_size=most).map("".join)


@st.composite
def damaged(draw, sample, inserts):
    """The text or bytes, with up to three stretches replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(sample) + 1)))
        sample = sample[:start] + draw(inserts) + sample[start + draw(st.integers(0, 4)) :]
    return sample


@st.composite
def reshaped(draw, sample, values=json_values):
    """The JSON document, with up to three of its values replaced or removed."""
    document = copy.deepcopy(sample)
    for _ in range(draw(st.integers(1, 3))):
        if slots := list(_slots(document)):
            holder, key = slots[draw(st.sampled_from(range(len(slots))))]
            if draw(st.integers(0, 4)) == 4:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(draw(values))
    return document


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])
