import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shallowbook.core import kernel_ridge_path, make_generator, normal
from shallowbook.core._linalg import eigh, gram, product, solve_shifted, suits_numpy

pytestmark = pytest.mark.usefixtures("each_library")


@pytest.mark.parametrize("gradients", [False, True])
@given(n=st.integers(1, 40), rank=st.integers(1, 50), shifts=st.integers(1, 80))
def test_both_libraries_solve_what_a_direct_solve_does(gradients, n, rank, shifts):
    generator = make_generator(n, rank)
    x, y = normal(rank, n, generator=generator), normal(n, generator=generator)
    matrix, shifts = gram(x.requires_grad_(gradients)), np.geomspace(1e-3, 10, shifts).tolist()
    before = matrix.clone()
    solutions = solve_shifted(matrix, y, shifts=shifts)
    direct = [torch.linalg.solve(x.T @ x + shift * torch.eye(n).double(), y) for shift in shifts]
    torch.testing.assert_close(solutions, torch.stack(direct), rtol=1e-7, atol=1e-7)
    assert solutions.requires_grad == gradients
    values, vectors = eigh(matrix)
    torch.testing.assert_close(product(vectors * values, vectors.T), x.T @ x)
    assert torch.equal(matrix, before)


def test_an_eigenvalue_that_rounding_made_negative_counts_as_zero():
    matrix = torch.tensor([-1e-12, 1.0], dtype=torch.float64).diag()
    solution = solve_shifted(matrix, torch.ones(2).double(), shifts=[1e-13])
    np.testing.assert_allclose(solution, [[1e13, 1.0]])


def test_numpy_is_used_only_while_torch_has_one_thread(request):
    assert suits_numpy(torch.ones(2)) == (request.node.callspec.id == "numpy")


def test_a_product_of_constants_works_inside_torch_func():
    a = torch.eye(2)
    assert torch.func.grad(lambda b: (product(a.T, a) * b).sum())(torch.ones(2)).tolist() == [1, 1]


def test_a_kernel_with_nan_is_refused():
    kernel = torch.full((2, 2), torch.nan).double()
    with pytest.raises(ValueError, match="must be finite"):
        kernel_ridge_path(kernel, torch.ones(2).double(), kernel, ridges=[1])
