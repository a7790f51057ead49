import os
import subprocess
import sys

import pytest

GRADE = """
import judgekit
answer, reference = "A heavy storm grounded the plane.", "Because of bad weather"
print(judgekit.score([answer], [reference], questions=["Why?"], cache=False)[0].confidence)
"""


@pytest.mark.model
def test_verdict_does_not_depend_on_the_number_of_threads():
    def confidence(threads):
        variables = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
        return float(
            subprocess.check_output([sys.executable, "-c", GRADE], env=os.environ | variables)
        )

    assert confidence("1") == confidence("2")
