"""Small files in the layouts of real tools, against their right values."""

import json

import pytest
from reading_support import TRANSCRIPTS, read

EXPECTED = json.loads((TRANSCRIPTS / "expected.json").read_bytes())
SAVED = {
    "as it is": lambda text: text,
    "by Notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "with spaces and blank lines at the ends": lambda text: "\n" + text.replace("\n", " \n") + "\n\n",
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_file_gives_its_expected_value(name, saved):
    conversations = read(SAVED[saved]((TRANSCRIPTS / name).read_text("utf-8")), name)
    utterances = [u for c in conversations for u in c.utterances]
    expected = EXPECTED[name]
    width = len(expected["utterances"][0])
    assert [[u.speaker, u.text, u.media.start, u.media.end][:width] for u in utterances] == expected["utterances"]
    assert len(conversations) == expected["conversations"]
    if "meld_clips" in expected:
        assert [u.media.meld for u in utterances] == expected["meld_clips"]
