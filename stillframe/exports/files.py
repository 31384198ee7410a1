"""Writing a whole answer to a file, which has its name only once it is whole."""

import hashlib
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from query_runtime.frames.tables import with_pandas_metadata
from query_runtime.results import Result
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.store.disk import replacing
from stillframe.exports.csv_file import write_csv
from stillframe.exports.spool import Export

SIDECAR_SUFFIX = ".stillframe.json"
_ROW_GROUP_BYTES = 32 * 2**20
Writer = Callable[[Result, IO[bytes]], None]


def export(result: Result, path: str | Path) -> None:
    """Write a result's rows to a .csv or .parquet file. Raise unless they are the whole answer."""
    write = writer_for(path := Path(path))
    result.require_whole()
    with replacing(path, 0o600) as output:
        if write is write_csv:
            _write_with_sidecar(result, output, path.with_name(path.name + SIDECAR_SUFFIX))
        else:
            write(result, output)


def writer_for(path: Path) -> Writer:
    writers = {".csv": write_csv, ".parquet": write_parquet}
    if path.suffix.lower() not in writers:
        raise Invalid(
            "unknown_format", f"Cannot tell the format of {path}. End its name with .csv or .parquet."
        )
    if not path.parent.is_dir():
        raise Invalid("cannot_write", f"Cannot write {path}: there is no such folder. Name another file.")
    return writers[path.suffix.lower()]


def write_parquet(result: Result, output: IO[bytes]) -> None:
    batches = result.to_reader() if isinstance(result, Export) else result.to_arrow().to_reader()
    with pq.ParquetWriter(output, with_pandas_metadata(batches.schema)) as writer:
        held, held_bytes = [], 0
        for batch in batches:
            held.append(batch)
            if (held_bytes := held_bytes + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held, held_bytes = [], 0
        if held:
            writer.write_table(pa.Table.from_batches(held))


class _Digesting(io.RawIOBase):
    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self.digest = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return self._output.write(data)


def _write_with_sidecar(result: Result, output: IO[bytes], sidecar: Path) -> None:
    """CSV has no place for notices, scope or types. The digest tells which file the sidecar speaks of."""
    digesting = _Digesting(output)
    with io.BufferedWriter(digesting) as buffered:
        write_csv(result, buffered)
    output.flush()
    described = result.model_dump(mode="json", exclude={"rows"}) | {"sha256": digesting.digest.hexdigest()}
    with replacing(sidecar, 0o600) as beside:
        beside.write(json.dumps(described, indent=2).encode() + b"\n")
