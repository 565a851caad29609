import platform
import subprocess
import sys

import pytest

LISTS = """
import resource, sys
import numpy as np
from recsys_api.server import keep_scratch_memory

def make_a_list():
    return sum([np.ones(30_000) for _ in range(40)])[0]

if sys.argv[1] == "kept":
    keep_scratch_memory()
make_a_list()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(50):
    make_a_list()
print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) // 50)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have other rules")
def test_a_list_reuses_the_pages_of_the_one_before():
    def page_faults(memory):
        return int(subprocess.check_output([sys.executable, "-c", LISTS, memory]))

    assert page_faults("kept") < 10 < page_faults("given back")
