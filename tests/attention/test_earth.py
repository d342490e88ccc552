from datetime import datetime

import numpy as np
import ppigrf
import pytest

from shallowbook.attention import magnetic_field, magnetic_spectrum
from shallowbook.core import make_generator, uniform_sphere


@pytest.mark.parametrize("radius", [3485.0, 6371.2])
def test_the_polynomial_is_the_published_field(radius):
    field, x = magnetic_field(radius), uniform_sphere(50, 3, generator=make_generator(0))
    colatitude, longitude = x[:, 2].acos().rad2deg(), x[:, 1].atan2(x[:, 0]).rad2deg()
    radial, *_ = ppigrf.igrf_gc(radius, colatitude.numpy(), longitude.numpy(), datetime(2025, 1, 1))
    np.testing.assert_allclose(field(x), radial[0], atol=1e-5)
    np.testing.assert_allclose(field.energies(), magnetic_spectrum(radius), rtol=1e-7, atol=1e-4)


@pytest.mark.parametrize("radius", [0, -1, float("nan")])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises(ValueError, match="radius"):
        magnetic_field(radius)
