import pytest

from cocolot.fusion.guarded.interactions import INTERACTION_NAMES, compute_interactions


def test_only_the_conditions_that_hold_give_products():
    features = {"is_peak": 1.0, "is_truncated": 0.0, "peak_height": 0.9, "reference_shrinkage": 0.5}
    assert compute_interactions(features) == {"peak_height_if_peak": pytest.approx(0.3)}
    products = compute_interactions(features | {"is_truncated": 1.0})
    assert products["reference_shrinkage_if_truncated"] == 0.5 and products.keys() <= INTERACTION_NAMES
