import pytest


def slow(*cases):
    """Further cases of a test that CI leaves out."""
    return [pytest.param(*each if isinstance(each, tuple) else [each], marks=pytest.mark.slow) for each in cases]
