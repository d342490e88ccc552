"""Exact lower bounds on the dimension complexity of an OR of ANDs, from pattern matrices.

The linear programme is small and is solved by SciPy. It only proposes a witness; the bound is
then computed from that witness in rational arithmetic.
"""

import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
from scipy.optimize import linprog

from shallowbook.core._checks import check_integer

_MOST_TUPLES = 3000
_SLACK_EXPONENT = 9

Counts = tuple[int, ...]


@dataclass(frozen=True)
class Certificate:
    """A lower bound on dimension complexity, with what is needed to check it.

    Attributes
    ----------
    squared : Fraction
        The square of the bound, exactly.
    witness : mapping
        The function Γ, at each sorted tuple of the terms' numbers of false literals.
    """

    squared: Fraction
    witness: Mapping[Counts, Fraction]

    @property
    def bound(self) -> float:
        """The number of fixed features that is certainly needed."""
        return math.sqrt(self.squared)


def pattern_certificate(*, terms: int, length: int, group: int) -> Certificate:
    r"""Certify a bound for `terms` blocks, each of `length` groups of Q = `group` variables.

    A term takes one literal from each group of its block. Any function Γ of those literals that
    is positive just where some term holds shows that the number of features must be at least

    .. math:: \min |Γ| \Big/ \max_A |\hat Γ(A)|\, Q^{-|A|/2}.

    Examples
    --------
    >>> pattern_certificate(terms=2, length=2, group=2).squared.limit_denominator(100)
    Fraction(128, 9)
    """
    for name, value in {"terms": terms, "length": length, "group": group}.items():
        check_integer(name, value, minimum=1)
    terms, length, group = int(terms), int(length), int(group)
    if terms * math.log(length + 1) > math.log(_MOST_TUPLES):
        raise ValueError(f"(length + 1) ** terms must be at most {_MOST_TUPLES}; lower either")
    classes, transform = _fourier_transform(terms, length)
    signs = np.array([1 if counts[0] == 0 else -1 for counts in classes])
    degrees = np.array([sum(counts) for counts in classes])
    averaged = np.array(transform, dtype=np.float64) / 2 ** (terms * length) * signs

    def certify(sizes: list[float]) -> Certificate:
        values = [int(sign) * Fraction(size) for sign, size in zip(signs, sizes, strict=True)]
        # The bound does not change with Γ's scale, and whole numbers are quicker than fractions.
        denominator = math.lcm(*(value.denominator for value in values))
        whole = [int(value * denominator) for value in values]
        largest = max(
            Fraction(sum(map(operator.mul, whole, row)) ** 2, group ** int(degree))
            for row, degree in zip(transform, degrees, strict=True)
        )
        squared = min(map(abs, whole)) ** 2 * 4 ** (terms * length) / largest
        return Certificate(squared, dict(zip(classes, values, strict=True)))

    # The powers of Q span more than a float can tell apart, so each programme is centred on one
    # degree. Whatever is lost by that, the exact evaluation sees.
    proposals = [[1.0] * len(classes)]
    for centre in range(terms + 1):
        exponents = (degrees - centre) * math.log10(group) / 2
        binding = exponents < _SLACK_EXPONENT
        rows, allowance = averaged[binding], 10.0 ** exponents[binding, None]
        solution = linprog(
            c=[0] * len(classes) + [1],
            A_ub=np.block([[rows, -allowance], [-rows, -allowance]]),
            b_ub=np.zeros(2 * len(rows)),
            bounds=[(1, None)] * len(classes) + [(0, None)],
        )
        if solution.success:
            proposals.append(solution.x[:-1].clip(min=1).tolist())
    return max(map(certify, proposals), key=lambda certificate: certificate.squared)


@cache
def _fourier_transform(terms: int, length: int) -> tuple[list[Counts], list[list[int]]]:
    """Return the sorted tuples of counts, and the integers that give Γ's Fourier coefficients.

    A coefficient depends only on how many literals A takes from each term. Entry (A, v) sums the
    character of A over all assignments whose counts of false literals are v, in any order.
    """
    counts = range(length + 1)
    classes = list(itertools.combinations_with_replacement(counts, terms))
    column = {v: index for index, v in enumerate(classes)}
    krawtchouk = [
        [
            sum((-1) ** i * math.comb(a, i) * math.comb(length - a, v - i) for i in range(v + 1))
            for v in counts
        ]
        for a in counts
    ]
    transform = [[0] * len(classes) for _ in classes]
    for v in itertools.product(counts, repeat=terms):
        index = column[tuple(sorted(v))]
        for row, sizes in zip(transform, classes, strict=True):
            row[index] += math.prod(krawtchouk[a][b] for a, b in zip(sizes, v, strict=True))
    return classes, transform
