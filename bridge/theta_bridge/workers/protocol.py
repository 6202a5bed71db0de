"""The data that a caller and a worker exchange."""

from __future__ import annotations

import hashlib
import json
import zlib
from importlib.metadata import version
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, field

from theta_interp.budget import NOTHING, Usage
from theta_interp.effects import Fields
from theta_interp.host import CallSpec
from theta_interp.journal.events import Sent

from ..messages import Conditions

# A caller replays what the worker did, so both must run the same interpreter. The last number is that of this file.
VERSION = f"{version('pi-theta-py')}/3"
TRIES = 3
MOST_JOB_BYTES = 2_000_000  # Temporal refuses a payload of more than 2 MiB

_Message = TypeVar("_Message", bound=Struct)


class Sources(Struct):
    """A checked program. Paths are the caller's, and only name the texts."""

    texts: dict[str, str]
    links: dict[str, dict[str, str]]  # for each file: what a path that is written in it leads to
    tools: list[str]  # those of the caller's Pi, which decide what a name means


class Snapshot(Struct):
    """The caller's folder, as a commit in a repository that both can reach."""

    url: str
    refs: str  # the commit is at `REFS/in`, and a worker's changes go beside it
    commit: str
    head: str | None  # the commit that the caller has checked out
    prefix: str  # the call's folder, from the top of the repository
    has_lfs: bool = False


class Transcript(Struct):
    """Lines of a journal, compressed and cut into parts."""

    first: bytes = b""
    notes: list[str] = []  # the ids of the others


class Job(Struct, kw_only=True):
    spec: CallSpec  # its `budget` is all that was left when the call was sent
    run_id: str
    place: str
    sources: Sources
    snapshot: Snapshot | None
    past: Transcript | None  # the steps that the call has made already, which only a sealed job has
    conditions: Conditions
    shared_limits: list[str]  # those that other calls draw on too, so that the worker must ask for its part
    spent: Usage  # by the run so far


class Envelope(Struct):
    """A job as Temporal carries it. All that comes back is sealed."""

    job: bytes
    public_key: bytes  # of the try's key
    is_sealed: bool  # whether the job is, so that the worker must ask the caller for that key


class Heartbeat(Struct, kw_only=True):
    """What a heartbeat carries."""

    attempt: int
    usage: Usage = NOTHING
    doing: str = ""
    allowed: dict[str, float] = {}  # the latest grant
    asks: int = 0  # the number of the grant that it waits for, if it does
    needs: Usage = NOTHING  # what it will have spent after the request that waits
    wants_key: bytes = b""  # the worker's own public key, while it waits for that of a sealed job


class Grant(Struct):
    allowed: dict[str, float]  # what the attempt may have spent in all
    exhausted: str | None = None  # the limit that the run has reached


class Report(Struct, kw_only=True):
    """How a call has ended on a worker."""

    worker: str
    attempt: int
    state: Literal["made", "handed back", "refused", "abandoned"] = "made"
    reason: str = ""  # why it was refused or abandoned
    usage: Usage = NOTHING
    steps: Transcript = field(default_factory=Transcript)
    changes: str | None = None  # a commit on top of the snapshot
    by_products: str | None = None  # a commit on top of that, with the ignored files that its commands have made
    branches: dict[str, str] = {}  # the commits that it has left elsewhere than in its folder, by name
    loss: str = ""  # why some of its changes cannot come back

    def add_loss(self, reason: str) -> None:
        self.loss = f"{self.loss}; {reason}" if self.loss else reason

    def refs(self) -> dict[str, str]:
        """Each of its commits, by the last part of its ref on the remote."""
        commits = [self.changes, self.by_products, *self.branches.values()]
        return {f"out-{self.attempt}" + f"-{index}" * bool(index): each for index, each in enumerate(commits) if each}


def encode(message: Struct | Fields) -> bytes:
    return zlib.compress(json.dumps(msgspec.to_builtins(message)).encode(), 1)  # `json` keeps lone surrogates


def decode(data: bytes, type_: type[_Message]) -> _Message:
    return msgspec.convert(json.loads(zlib.decompress(data)), type_)


def digest_of(spec: CallSpec, past: bytes) -> str:
    """Tells a resume whether a try was asked the same. Journals store it, so a new field counts only when it is set."""
    fields = msgspec.to_builtins(spec)
    if not spec.sandbox:
        del fields["sandbox"]
    return hashlib.sha256(encode(fields) + str(past.count(b"\n")).encode()).hexdigest()[:16]


def name_of(sent: Sent) -> str:
    """The name of a try, which no other in its run has."""
    return f"{sent.place.replace('/', '.')}-{sent.number}"


def activity_id(run_id: str, sent: Sent) -> str:
    return f"theta/{run_id}/{name_of(sent)}"


def key_note(activity: str, attempt: int) -> str:
    """The id of the note in which a caller gives a worker the key of a sealed job."""
    return f"{activity}/{attempt}/key"


def refs_of(run_id: str) -> str:
    """Where a run's files lie on the git remote."""
    return f"refs/theta/{run_id}"
