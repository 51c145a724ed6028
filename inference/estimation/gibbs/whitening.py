"""The compiled part of `normals`. It is loaded by its text, so it imports nothing of ours."""

import math
from typing import Any

import numba


@numba.njit(cache=True, nogil=True, error_model="numpy")
def transform(  # noqa: C901
    bend: Any, tilt: Any, anchors: Any, prior: Any, values: Any, whiten: bool, work: Any, scale: Any
) -> None:
    """Take `values` to standard normal ones, or back, in place. Multiply `scale` by the Jacobian.

    A person's precision is bend + prior = L L', and their mean solves L L' m = tilt − bend·anchors.
    Then the standard values are L'(x − m). People are the last axis, so that the loops over them
    are vectorised. `prior` has one entry on that axis if all share it.
    """
    size, chains, people = values.shape
    # L, with the inverse of its diagonal, lies in `work`. A further column holds L'm.
    for chain in range(chains):
        for i in range(size):
            for p in range(people):
                work[i, size, p] = tilt[i, p]
            for j in range(len(anchors)):
                for p in range(people):
                    work[i, size, p] -= bend[i, j, p] * anchors[j, chain, p]
            for j in range(i + 1):
                if prior.shape[3] == 1:
                    common = prior[i, j, chain, 0]
                    for p in range(people):
                        work[i, j, p] = bend[i, j, p] + common
                else:
                    for p in range(people):
                        work[i, j, p] = bend[i, j, p] + prior[i, j, chain, p]
                for k in range(j):
                    for p in range(people):
                        work[i, j, p] -= work[i, k, p] * work[j, k, p]
                if j < i:
                    for p in range(people):
                        work[i, j, p] *= work[j, j, p]
                        work[i, size, p] -= work[i, j, p] * work[j, size, p]
            for p in range(people):
                work[i, i, p] = 1 / math.sqrt(work[i, i, p])
                work[i, size, p] *= work[i, i, p]
                scale[chain, p] *= work[i, i, p]
        for step in range(size):
            i, sign = (step, 1.0) if whiten else (size - 1 - step, -1.0)
            for p in range(people):
                own = values[i, chain, p] / work[i, i, p] if whiten else values[i, chain, p]
                values[i, chain, p] = own - sign * work[i, size, p]
            for j in range(i + 1, size):
                for p in range(people):
                    values[i, chain, p] += sign * work[j, i, p] * values[j, chain, p]
            for p in range(0 if whiten else people):
                values[i, chain, p] *= work[i, i, p]
