"""All that SQLite sees of the machine: read-only descriptors, and a clock that stands at the cutoff."""

import os
from datetime import datetime
from typing import cast

import apsw

_UNIX_EPOCH_AS_JULIAN_MS = 210_866_760_000_000


class DescriptorVFS(apsw.VFS):
    """Inherits from no other VFS, so SQLite has no way to name, create or delete a file."""

    name = "descriptor"

    def __init__(self) -> None:
        super().__init__(self.name)
        self._descriptor = -1
        self.cutoff_utc = ""

    def connect(self, descriptor: int) -> apsw.Connection:
        self._descriptor = descriptor
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        return apsw.Connection("file:extract?mode=ro&immutable=1", flags=flags, vfs=self.name)

    def attach(self, connection: apsw.Connection, name: str, descriptor: int) -> None:
        self._descriptor = descriptor
        connection.execute(
            "ATTACH ? AS ?", (f"file:attached-{descriptor}?mode=ro&immutable=1&vfs={self.name}", name)
        )

    def xFullPathname(self, name: str) -> str:
        return name

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor < 0:
            raise apsw.CantOpenError("only the extract can be opened")
        flags[1] = apsw.SQLITE_OPEN_READONLY
        return cast(apsw.VFSFile, _DescriptorFile(descriptor))

    def xCurrentTimeInt64(self) -> int:
        return _UNIX_EPOCH_AS_JULIAN_MS + round(datetime.fromisoformat(self.cutoff_utc).timestamp() * 1000)

    def xGetLastError(self) -> tuple[int, str]:
        return 0, ""


class _DescriptorFile:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def xRead(self, amount: int, offset: int) -> bytes:
        content = os.pread(self._descriptor, amount, offset)
        # SQLite would fill the rest with zeros, and might read them as data.
        if len(content) < amount:
            raise apsw.CorruptError("the file is cut short")
        return content

    def xFileSize(self) -> int:
        return os.fstat(self._descriptor).st_size

    def xDeviceCharacteristics(self) -> int:
        return apsw.SQLITE_IOCAP_IMMUTABLE

    def xSectorSize(self) -> int:
        return 4096

    def xFileControl(self, op: int, ptr: int) -> bool:
        return False

    def xLock(self, level: int) -> None:
        """An immutable file needs no lock."""

    xUnlock = xLock

    def xClose(self) -> None:
        """The descriptor belongs to whoever passed it to `connect`."""
