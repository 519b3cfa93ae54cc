import hashlib
import json
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import SHARED, needs_shared, refusal, run

from emocause.data.corpora.ecf import MELD_MAP, OFFICIAL, SPANS, Pinned, fetch_ecf
from emocause.data.readers import read_corpus
from emocause.runtime.errors import InputError


def conversation(number, source):
    return f"{number} 1\n(1,1)\n1 | Ana | joy | I won game {number} ! | {source}\n"


def item(number, cause):
    line = {"utterance_ID": 1, "text": f"I won game {number} !", "speaker": "Ana", "emotion": "joy"}
    return {"conversation_ID": number, "conversation": [line], "emotion-cause_pairs": [["1_joy", cause]]}


@pytest.fixture
def pinned():
    """A miniature of the published files, served on loopback."""
    times = "Friends_S2E3: 00:00:01.000 - 00:00:02.500"
    contents = {f"{split}.txt": conversation(n, times) for n, split in enumerate(("train", "dev", "test"), 1)}
    contents[MELD_MAP] = "".join(conversation(n, f"dev_dia{n}_utt0") for n in (1, 2, 3))
    contents[SPANS] = json.dumps([item(n, "1_won game") for n in (1, 2, 3)])
    contents |= dict(zip(OFFICIAL, (json.dumps([item(4, cause)]) for cause in ("1_I won", "1"))))
    Path("served").mkdir()
    for name, content in contents.items():
        Path("served", name).write_text(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        home = f"http://127.0.0.1:{server.server_port}"
        yield {name: Pinned(home, hashlib.sha256(text.encode()).hexdigest()) for name, text in contents.items()}
        server.shutdown()


def test_the_download_reads_as_four_merged_splits(pinned):
    fetch_ecf(Path("ecf"), files=pinned)
    corpus = {c.split: c for c in read_corpus(["ecf"])}
    assert {split: c.id for split, c in corpus.items()} == {"train": "1", "dev": "2", "test": "3", "official": "4"}
    media = corpus["test"].utterances[0].media
    assert (media.competition, media.meld, media.episode, media.end) == ("dia3utt1.mp4", "dev_dia3_utt0", "S02E03", 2.5)
    assert (corpus["test"].spans[0].span, corpus["official"].spans[0].span) == ((1, 3), (0, 2))
    assert all(len(c.pairs) == 1 for c in corpus.values())


def test_a_changed_file_is_refused_and_not_kept(pinned):
    Path("served/dev.txt").write_text("other")
    with pytest.raises(InputError, match=r"dev\.txt has SHA-256"):
        fetch_ecf(Path("ecf"), files=pinned)
    assert [path.name for path in Path("ecf").rglob("*.*")] == ["train.txt"]


def test_an_edited_corpus_is_not_fetched_over(pinned):
    for _ in range(2):
        fetch_ecf(Path("ecf"), files=pinned)
    Path("ecf/Subtask_2_dev.json").write_text("[]")
    with pytest.raises(InputError, match="would be lost"):
        fetch_ecf(Path("ecf"), files=pinned)


def test_only_the_official_files_may_be_missing_from_a_copy(pinned):
    Path("served", OFFICIAL[0]).unlink()
    assert fetch_ecf(Path("ecf"), "served", pinned) == ["train", "dev", "test"]
    assert "has no train.txt" in refusal("fetch-ecf", "other", "--from", "ecf")


@needs_shared
def test_the_real_files_give_the_published_splits():
    assert "official" in run("fetch-ecf", "ecf", "--from", SHARED / "ecf/upstream").stderr
    ours, published = read_corpus(["ecf"]), read_corpus([SHARED / "ecf/split"])
    assert [(c.split, c.id, set(c.pairs), c.spans) for c in ours] == [
        (c.split, c.id, set(c.pairs), c.spans) for c in published
    ]
    parts = Counter((c.split, u.media.meld.partition("_")[0]) for c in ours for u in c.utterances if u.media.meld)
    assert {both: count for both, count in parts.items() if both[0] != both[1]} == {("train", "test"): 11}
    assert sum(not u.media.meld for c in ours for u in c.utterances) == 230
