import pytest

from support.pythons import NAMES, need_python


@pytest.fixture(scope="session", params=NAMES)
def python(request):
    return need_python(request.param)


@pytest.fixture(scope="session", params=[name for name in NAMES if not name.endswith("t")])
def python_with_gil(request):
    return need_python(request.param)
