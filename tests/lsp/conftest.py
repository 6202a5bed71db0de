import pytest

from lsp.editing import Editor
from lsp.mangling import SAMPLE


@pytest.fixture(scope="session")
def editors():
    """One server for each position encoding, started when it is first wanted."""
    running = {}
    yield lambda encoding: running.get(encoding) or running.setdefault(encoding, Editor(encoding))
    for editor in running.values():
        editor.quit()


@pytest.fixture
def encoding():
    return "utf-16"


@pytest.fixture
def editor(editors, encoding, tmp_path):
    editor = editors(encoding)
    (root := tmp_path / "my projéct").mkdir()
    editor.enter(root)
    yield editor
    faults = [each.message for each in editor.client.log_messages + editor.client.messages]
    editor.client.log_messages.clear()
    editor.client.messages.clear()
    assert faults == []


@pytest.fixture
def project(editor):
    """An editor on a folder that holds the sample files, none of them open."""
    for name, text in SAMPLE.items():
        editor.save(name, text)
    return editor
