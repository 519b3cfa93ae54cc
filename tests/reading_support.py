"""Writing a file and reading it back."""

from pathlib import Path

from hypothesis import HealthCheck, settings

from emocause.data.readers import read_corpus

TRANSCRIPTS = Path(__file__).parent / "transcripts"
LOST, AGAIN, SORRY = "I lost the keys.", "Again? That is awful!", "I am so sorry."
TALK = [("Ana Roca", LOST), ("Ben Ode", AGAIN), ("Ana Roca", SORRY)]
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(content, name="talks.csv", **options):
    return read_corpus([write(name, content)], **options)


def turns(conversations):
    return [[(u.speaker, u.text) for u in c.utterances] for c in conversations]


def srt(*cues, step=2):
    return "".join(
        f"{n}\n00:00:{n * step:02},000 --> 00:00:{n * step + 2:02},000\n{c}\n\n" for n, c in enumerate(cues, 1)
    )
