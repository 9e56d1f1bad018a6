"""Reads any rosbag2 as a stream: SQLite or MCAP, split, compressed, or cut short. It never writes to the bag."""

import re
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import zstandard
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.stream_reader import StreamReader
from pydantic import BaseModel

from copark_ros.core.files import InputError, load_yaml
from copark_ros.core.topics import absolute

STORAGE_SUFFIXES = (".mcap", ".db3", ".zstd")
LARGEST_RECORD_BYTES = 2**30


class Message(NamedTuple):
    topic: str
    kind: str
    time_ns: int
    data: bytes
    sequence: int = 0


class _TopicMetadata(BaseModel):
    name: str
    type: str


class _Topic(BaseModel):
    topic_metadata: _TopicMetadata
    message_count: int


class _Information(BaseModel):
    """What every version of the metadata has."""

    relative_file_paths: list[str]
    message_count: int
    topics_with_message_count: list[_Topic] | None = None
    compression_format: Literal["", "zstd"] | None = None
    compression_mode: str | None = None


class _Metadata(BaseModel):
    rosbag2_bagfile_information: _Information


def _storage_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.suffix in STORAGE_SUFFIXES and not path.name.startswith(".")]
    return sorted(files, key=lambda path: [part.zfill(12) for part in re.split(r"(\d+)", path.name)])


def is_bag(path: Path) -> bool:
    """A folder without metadata is one bag only if it holds just what a killed recorder leaves."""
    if not path.is_dir():
        return path.suffix in STORAGE_SUFFIXES
    if (path / "metadata.yaml").is_file():
        return True
    names = [re.sub(r"\.(mcap|db3).*", "", file.name) for file in _storage_files(path)]
    numbered = bool(names) and names == [f"{names[0].removesuffix('_0')}_{n}" for n in range(len(names))]
    return numbered and not any(inner.is_dir() for inner in path.iterdir())


class Bag:
    """A bag's folder, with or without its metadata, or one storage file."""

    def __init__(self, path: Path) -> None:
        self.path, self._information = path, None
        if (path / "metadata.yaml").is_file():
            self._information = load_yaml(_Metadata, path / "metadata.yaml").rosbag2_bagfile_information
            # Before version 4, the paths began with the folder's name.
            self._files = [path / Path(name).name for name in self._information.relative_file_paths]
        else:
            self._files = _storage_files(path) if path.is_dir() else [path]
        for file in self._files:
            if not file.is_file():
                raise InputError(f"{file}: is missing; copy the bag's whole folder")

    def topics(self) -> dict[str, str]:
        """The type of each topic that has messages."""
        if self._information is None:
            return {message.topic: message.kind for message in self.messages()}
        listed = self._information.topics_with_message_count or []
        return {absolute(t.topic_metadata.name): t.topic_metadata.type for t in listed if t.message_count}

    def preamble(self) -> Iterator[Any]:
        """The MCAP records before the first message."""
        for file in self._files[:1] if self._files and self._files[0].suffix == ".mcap" else ():
            with file.open("rb") as stream, suppress(McapError, struct.error):
                for record in StreamReader(stream, emit_chunks=True, record_size_limit=LARGEST_RECORD_BYTES).records:
                    if isinstance(record, records.Chunk | records.Message):
                        return
                    yield record

    def messages(self) -> Iterator[Message]:
        """MCAP in the order in which it was written, and SQLite by time."""
        information, count = self._information, 0
        each_compressed = information and (information.compression_mode or "").lower() == "message"
        for file in self._files:
            try:
                for message in _read(file):
                    count += 1
                    yield message._replace(data=_unzipped(message.data)) if each_compressed else message
            except (McapError, ValueError, KeyError, RuntimeError, sqlite3.Error, zstandard.ZstdError) as error:
                raise InputError(f"{file}: is damaged after {count} messages ({error}); copy it again") from None
        if information and count < information.message_count:
            raise InputError(f"{self.path}: holds {count} of its {information.message_count} messages; copy it again")


def _unzipped(data: bytes) -> bytes:
    return zstandard.decompress(data, LARGEST_RECORD_BYTES)


def _read(file: Path) -> Iterator[Message]:
    compressed = file.suffix == ".zstd"
    opened: Any = zstandard.open(file, "rb") if compressed else file.open("rb")
    with opened as stream:
        if (file.with_suffix("") if compressed else file).suffix == ".mcap":
            yield from _mcap(stream)
            return
        log = file.with_name(f"{file.name}-wal")
        if not compressed and not (log.exists() and log.stat().st_size):
            yield from _sqlite(f"{file.absolute().as_uri()}?immutable=1")  # otherwise reading leaves files behind
            return
        with tempfile.TemporaryDirectory(prefix="copark-") as folder:
            with Path(folder, "bag").open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            if log.exists():
                shutil.copy(log, Path(folder, "bag-wal"))
            yield from _sqlite(Path(folder, "bag").as_uri())


def _mcap(stream: IO[bytes]) -> Iterator[Message]:
    kinds: dict[int, str] = {0: ""}
    channels: dict[int, tuple[str, str]] = {}
    try:
        for record in StreamReader(stream, validate_crcs=True, record_size_limit=LARGEST_RECORD_BYTES).records:
            if isinstance(record, records.Message):
                yield Message(*channels[record.channel_id], record.log_time, record.data, record.sequence)
            elif isinstance(record, records.Channel):
                channels[record.id] = absolute(record.topic), kinds[record.schema_id]
            elif isinstance(record, records.Schema):
                kinds[record.id] = record.name
            elif isinstance(record, records.DataEnd):
                return
    except (EndOfFile, struct.error, zstandard.ZstdError, ValueError):
        if stream.read(1):  # otherwise its recorder was killed, and only the last chunk is lost
            raise ValueError("a chunk cannot be read") from None


def _sqlite(uri: str) -> Iterator[Message]:
    with closing(sqlite3.connect(uri, uri=True)) as database:
        known = {n: (absolute(name), kind) for n, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for topic, time_ns, data in database.execute(
            "SELECT topic_id, timestamp, data FROM messages ORDER BY timestamp, id"
        ):
            yield Message(*known[topic], time_ns, data)
