"""What every command shares: options, logging, and turning trouble into one message and an exit code."""

import atexit
import logging
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import click

from emocause.data.spelling import SPELLINGS
from emocause.runtime.errors import InputError, printable
from emocause.runtime.process import skip_last_collection, take_over
from emocause.train import systems

PATH = click.Path(path_type=Path)
SYSTEMS = click.Choice(list(systems.SYSTEMS))
STOPPED = 128 + signal.SIGTERM


class Stopped(BaseException):
    """Raised by SIGTERM, so that finished work is saved on the way out, as it is on Ctrl-C."""


def _stop(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second signal must not interrupt the saving
    raise Stopped


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Printable())
    log = logging.getLogger("emocause")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


class Command(click.Command):
    when_stopped = "Stopped before it finished."

    def invoke(self, context: click.Context) -> Any:
        take_over()
        atexit.register(skip_last_collection)
        _log_to_stderr()
        before = signal.signal(signal.SIGTERM, _stop)
        try:
            return super().invoke(context)
        except InputError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else str(error)
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{reason}. Mend that and run the command again.")) from None
        except (Stopped, KeyboardInterrupt) as stop:
            click.echo(self.when_stopped, err=True)
            context.exit(STOPPED if isinstance(stop, Stopped) else 128 + signal.SIGINT)
        finally:
            signal.signal(signal.SIGTERM, before)


class ResumableCommand(Command):
    when_stopped = "Stopped. The same command carries on from the work that was saved."


class Assignment(click.ParamType):
    """NAME=VALUE, as a pair."""

    name = "NAME=VALUE"

    def convert(self, value: str, parameter: click.Parameter | None, context: click.Context | None) -> tuple[str, str]:
        name, equals, given = value.partition("=")
        if not (name.strip() and equals):
            self.fail(f'"{value}" is not of the form {(parameter and parameter.metavar) or self.name}.')
        return name.strip(), given.strip()


def as_mapping(context: click.Context, option: click.Parameter, given: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """The callback of an option of `Assignment`s, in which a name may have one value only."""
    mapping: dict[str, str] = {}
    for name, value in given:
        if mapping.setdefault(name, value) != value:
            raise click.BadParameter(f'"{name}" is given twice. Keep one.')
    return mapping


def check_suffix(output: Path | None, suffix: str) -> None:
    """So that a slip cannot put a page or a picture in the place of a store."""
    if output and output.suffix.lower() != suffix:
        raise InputError(f"{output} must end in {suffix}. Name another output.")


_CONTEXT = {"show_default": True, "help_option_names": ["-h", "--help"]}
command = click.command(cls=Command, context_settings=_CONTEXT)
resumable_command = click.command(cls=ResumableCommand, context_settings=_CONTEXT)
system = click.option("--system", type=SYSTEMS, default=systems.DEFAULT_SYSTEM)
features = click.argument("features", type=PATH)
device = click.option("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps.")
precision = click.option("--precision", type=click.Choice(["auto", "fp32", "bf16", "fp16", "int8"]), default="auto")
seed = click.option("--seed", type=click.IntRange(0, 2**31), default=0)
train_on = click.option("--train-on", multiple=True, metavar="SPLIT", help="Splits to learn from.  [default: train]")
overwrite = click.option("--overwrite", is_flag=True, help="Allow replacing a store that has another recipe.")
media = click.option(
    "--media",
    multiple=True,
    type=PATH,
    help="A folder of clips or episodes, or the recording that subtitles go with.",
)
max_failures = click.option(
    "--max-failures",
    type=click.FloatRange(0, 1),
    default=0.05,
    help="The share of rows that may fail before the run exits non-zero.",
)
spelling = click.option(
    "--spelling",
    type=click.Choice(SPELLINGS),
    help="Of text in context.  [default: a tuned encoder's own; ecf for an English one; else as given]",
)
epochs = click.option("--epochs", type=click.IntRange(1), help="For every stage.  [default: the system's own]")
paper_settings = click.option("--paper-settings", is_flag=True, help="The widths and schedule of the paper's own code.")
