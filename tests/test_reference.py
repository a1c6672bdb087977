import re

from docs.list_numpy_functions import HEADING, PAGE, section


def test_the_reference_lists_every_numpy_function():
    # A newer NumPy may have more functions than an older one, so the page may list more.
    listed = PAGE.read_text("utf-8").partition(HEADING)[2]
    assert set(re.findall(r"`\w+`", section())) <= set(re.findall(r"`\w+`", listed))
