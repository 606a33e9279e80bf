import pytest


def assert_holds(found, expected, place="result", *, tolerance=1e-6):
    """A later release may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}", tolerance=tolerance)
    elif isinstance(expected, list):
        for one, value in zip(found, expected, strict=True):
            assert_holds(one, value, f"{place}[]", tolerance=tolerance)
    else:
        assert found == (pytest.approx(expected, rel=tolerance) if isinstance(expected, float) else expected), place
