"""An import from the web page.

One request carries the file up and the progress down, as lines of JSON, so it does not matter which proxy process
takes it. If the browser leaves, the import stops; sending the file again resumes it.
"""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Invalid, MemstrataError, TooLarge
from prompt_layers.language.words import shorten
from prompt_layers.operations.import_guard import ImportGuard
from proxy.routes.web.plain_words import plain
from proxy.routes.web.visit import Visit
from proxy.wire.codec import dumps
from workers.importers.run import import_history

_REPORT_SECONDS = 0.25
_DESCRIPTORS = Path("/proc/self/fd")


async def upload(visit: Visit) -> Response:
    announced = visit.request.headers.get("content-length", "")
    _check_size(int(announced[:20]) if announced.isdecimal() else 0)
    return _Import(visit, visit.caller, await ImportGuard.start(visit.context, visit.caller.owner))


def _check_size(size: int) -> None:
    if size > limits.UPLOAD_BYTES:
        raise TooLarge(f"The page takes files of up to {limits.UPLOAD_BYTES // 2**30} GB. Use `memstrata import`.")


@contextlib.contextmanager
def _private_file() -> Iterator[tuple[IO[bytes], Path]]:
    """On Linux it never has a name, so not even a killed proxy leaves it behind."""
    if _DESCRIPTORS.is_dir():
        with tempfile.TemporaryFile() as file:
            yield file, _DESCRIPTORS / str(file.fileno())
    else:
        with tempfile.NamedTemporaryFile(prefix="memstrata-upload-") as named:
            yield named.file, Path(named.name)


class _Import(Response):
    def __init__(self, visit: Visit, caller: Caller, guard: ImportGuard) -> None:
        super().__init__(headers={"X-Accel-Buffering": "no"}, media_type="application/x-ndjson")
        del self.headers["content-length"]
        self._visit, self._caller = visit, caller
        self._guard = guard
        self._progress = {"done": 0, "total": 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with contextlib.ExitStack() as stack:
            try:
                file, path = stack.enter_context(_private_file())
                await self._save(file)
            except OSError as error:
                raise Invalid(f"The server could not keep the upload: {error.strerror}.") from None
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            work, leaving = asyncio.create_task(self._run(path)), asyncio.ensure_future(receive())
            try:
                while not (work.done() or leaving.done()):
                    await send({"type": "http.response.body", "body": _line(self._progress), "more_body": True})
                    await asyncio.wait([work, leaving], timeout=_REPORT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
                leaving.cancel()
                await asyncio.wait([work, leaving])
        if not work.cancelled():
            await send({"type": "http.response.body", "body": _line(work.result())})

    async def _save(self, file: IO[bytes]) -> None:
        async for piece in self._visit.request.stream():
            _check_size(file.tell() + len(piece))
            await asyncio.to_thread(file.write, piece)
        await asyncio.to_thread(file.flush)

    async def _run(self, path: Path) -> dict[str, object]:
        def note(done: int, total: int) -> None:
            self._progress = {"done": done, "total": total}

        name = shorten(self._visit.query("name") or "The file", 100)
        try:
            report = await import_history(
                self._visit.context, self._caller, path, name=name, progress=note, guard=self._guard
            )
        except MemstrataError as error:
            return {"error": {"message": plain(error)}}
        return {"lines": [plain(line) for line in report.lines()]}


def _line(value: object) -> bytes:
    return dumps(value) + b"\n"
