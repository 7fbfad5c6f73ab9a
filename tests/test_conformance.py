"""Every recorded case gives Flink's result."""

import pytest

from tests.conformance import conformance

CASES = conformance.named_cases(conformance.CASE_FILES)


@pytest.mark.parametrize("name", CASES)
def test_gives_flinks_result(name):
    if problem := conformance.run_case_with_state(*CASES[name]):
        pytest.fail(problem, pytrace=False)
