import pytest
from mesa_reciprocity.inference import import_log


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def load(write):
    return lambda text, **options: import_log(write("data.csv", text), **options)
