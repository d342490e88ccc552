"""Reading a formula off a trained network."""

import torch
from torch import Tensor

from shallowbook.separation._formula import violations
from shallowbook.separation._model import Network

_PROPOSALS = 8
_SMALLEST_SHARE = 0.002
_MOST_TERMS = 64


def read_terms(network: Network, x: Tensor, y: Tensor) -> Tensor:
    """Summarise a network by at most 64 terms, the most used first, as rows of d entries.

    The units propose and the training data trim. At a positive row, the unit that adds most to
    the output ranks the literals that are true there. The proposal is the shortest head of that
    ranking that no negative row meets, less any literal that is not needed for this. The proposal
    that explains most of the remaining positives is kept, until none explains 0.2% of them all.

    Rows that the network gets wrong are ignored. If there are any, the labels may be noisy, so a
    term may meet a few negative rows and has to explain more positive ones.
    """
    right = (network(x) > 0) == (y > 0)
    slack = float((~right).double().mean()) / 2
    positives, negatives = x[right & (y > 0)], x[right & (y < 0)]
    # Trimming decides after every literal, so it stays on the CPU: a GPU would be waited for.
    columns = (torch.cat([negatives, positives]) > 0).T.contiguous().cpu()
    slopes = network.hidden.slopes().cpu()
    least = max(1.0, max(_SMALLEST_SHARE, slack / 2) * len(positives))
    terms = proposals = x.new_zeros(0, x.shape[1])
    left = positives
    while len(left) >= least and len(terms) < _MOST_TERMS:
        rows = left[:: -(-len(left) // _PROPOSALS)]
        units = (network.hidden(rows) * network.output).argmax(dim=1)
        fresh = [
            _propose(row, slopes[unit], columns, len(negatives), slack)
            for row, unit in zip(rows.cpu(), units.tolist(), strict=True)
        ]
        proposals = torch.cat([proposals, torch.stack(fresh).to(x.device)]).unique(dim=0)
        meets = violations(left, proposals) == 0
        # The fraction breaks ties in favour of short terms.
        merit = meets.sum(dim=0) + 1 / (2 + proposals.abs().sum(dim=1))
        best = int(merit.argmax())
        if meets[:, best].sum() < least:
            break
        terms, left = torch.cat([terms, proposals[best, None]]), left[~meets[:, best]]
    return _without_redundant(terms, positives)


def _propose(row: Tensor, slopes: Tensor, columns: Tensor, negatives: int, slack: float) -> Tensor:
    """Make a term that `row` meets. In `columns`, the data's `negatives` come first."""

    def is_pure(misses: Tensor) -> bool:
        meets = misses == 0
        return int(meets[:negatives].sum()) <= slack * int(meets[negatives:].sum())

    def differs(variable: int) -> Tensor:
        return (columns[variable] != (row[variable] > 0)).int()

    misses = torch.zeros(columns.shape[1], dtype=torch.int32, device=row.device)
    head = []
    for variable in (row * slopes).argsort(descending=True, stable=True).tolist():
        if is_pure(misses):
            break
        head.append(variable)
        misses += differs(variable)
    term = torch.zeros_like(row)
    for variable in reversed(head):
        if is_pure(without := misses - differs(variable)):
            misses = without
        else:
            term[variable] = row[variable]
    return term


def _without_redundant(terms: Tensor, positives: Tensor) -> Tensor:
    """Drop each term whose rows the others explain, and put the most used first."""
    meets = violations(positives, terms) == 0
    kept = meets.sum(dim=0).argsort(descending=True, stable=True).tolist()
    for term in reversed(kept.copy()):
        others = [other for other in kept if other != term]
        if meets[meets[:, term]][:, others].any(dim=1).all():
            kept = others
    return terms[kept]
