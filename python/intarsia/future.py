"""Asynchronous requests."""

import concurrent.futures
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from intarsia import _core


class Future(concurrent.futures.Future[dict[str, Any]]):
    """The result of `Model.submit`. Ctrl-C during `result` or `exception` stops the request, as it stops `run`."""

    _request: _core.Request | None = None

    def stop(self) -> None:
        """Cancels a queued request, or makes a running one fail with an Error before its next step. Does not block."""
        if not self.cancel() and (request := self._request):
            request.stop()

    def result(self, timeout: float | None = None) -> dict[str, Any]:
        """Waits for the request and returns its outputs by name, or raises its Error."""
        with self._stop_on_keyboard_interrupt():
            return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the request and returns its Error, or None if it succeeded."""
        with self._stop_on_keyboard_interrupt():
            return super().exception(timeout)

    @contextmanager
    def _stop_on_keyboard_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.stop()
            concurrent.futures.wait([self])  # The request uses its memory and arrays until it completes.
            raise

    def _attach_request(self, request: _core.Request) -> None:
        self._request = request
        self.add_done_callback(lambda _: self._detach_request())

    def _detach_request(self) -> None:
        request, self._request = self._request, None
        if request and self.cancelled():
            request.stop()


class RequestListener:
    """Forwards a request's state changes to its future, and keeps `keep_alive` referenced until it completes."""

    def __init__(self, *keep_alive: object) -> None:
        self.future = Future()
        self._keep_alive = keep_alive
        self._should_run: bool | None = None

    def on_start(self) -> bool:
        if self._should_run is None:
            self._should_run = self.future.set_running_or_notify_cancel()
        return self._should_run

    def on_done(self, result: dict[str, Any] | BaseException) -> None:
        if not self.on_start():
            return
        if isinstance(result, BaseException):
            self.future.set_exception(result)
        else:
            self.future.set_result(result)
