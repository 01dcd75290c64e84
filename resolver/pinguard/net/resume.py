"""Go on with a download whose connection broke, and never splice two files."""

import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from pinguard.net.errors import ChangedError
from pinguard.net.reply import Stream
from pinguard.net.request import Request
from pinguard.net.retry import Attempts, TransientError

Attempt = Callable[[Request, Attempts], AbstractContextManager[Stream]]


class Download:
    def __init__(
        self, request: Request, first: Stream, attempt: Attempt, attempts: Attempts
    ) -> None:
        self._request = request
        self._first = first
        self._attempt = attempt
        self._attempts = attempts
        self._done = self._checksum = 0

    def chunks(self) -> Generator[bytes, None, None]:
        chunks = self._first.chunks
        while True:
            try:
                for chunk in chunks:
                    self._done += len(chunk)
                    self._checksum = zlib.crc32(chunk, self._checksum)
                    self._attempts.received(len(chunk))
                    yield chunk
                return
            except TransientError as error:
                self._attempts.failed(error)
                chunks = self._rest()

    def _rest(self) -> Iterator[bytes]:
        """By range where the server vouches that the file is the same, else from its start."""
        first, request = self._first, self._request
        if first.validator and first.length and first.headers.get("accept-ranges") == "bytes":
            headers = {**request.headers, "range": f"bytes={self._done}-{first.length - 1}"}
            with self._attempt(replace(request, headers=headers), self._attempts) as again:
                whole_rest = again.span == (self._done, first.length, first.length)
                if whole_rest and again.validator == first.validator:
                    yield from again.chunks
                    return
        with self._attempt(request, self._attempts) as again:
            if again.status != 200:
                raise TransientError(again.status_text)
            if again.contradicts(first):
                raise ChangedError(request.url)
            yield from self._after_the_same_start(again.chunks)

    def _after_the_same_start(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        left, expected, seen = self._done, self._checksum, 0
        for chunk in chunks:
            skipped, rest = chunk[:left], chunk[left:]
            left, seen = left - len(skipped), zlib.crc32(skipped, seen)
            if not left and seen != expected:
                raise ChangedError(self._request.url)
            if rest:
                yield rest
        if left:
            raise ChangedError(self._request.url)
