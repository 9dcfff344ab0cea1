from itertools import pairwise

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from whyrec.jobs.shared.batches import whole_groups


@given(st.lists(st.sampled_from("abcdefg")), st.lists(st.integers(0, 20)), st.integers(1, 3))
def test_no_group_is_split_however_the_batches_fall(keys, cuts, most):
    rows = pa.record_batch({"key": pa.array(sorted(keys), pa.string()), "row": [*range(len(keys))]})
    edges = [0, *sorted(min(cut, len(keys)) for cut in cuts), len(keys)]

    found = list(whole_groups((rows[start:end] for start, end in pairwise(edges)), most))

    distinct = sorted(set(keys))
    assert [each["key"].unique().to_pylist() for each in found] == [
        distinct[start : start + most] for start in range(0, len(distinct), most)
    ]
    assert [row for each in found for row in each["row"].to_pylist()] == [*range(len(keys))]
