"""Running the review page's server on a thread of its own, so that a notebook can go on."""

import asyncio
import socket
import threading
import webbrowser
from contextlib import suppress
from typing import Self

from aiohttp import web

from judgekit.review_page.access import listen
from judgekit.review_page.server import ReviewApp


class ReviewServer:
    """The page is at `url` until `close()`, the end of a `with` block, or that of the program."""

    def __init__(self, app: ReviewApp, port: int, *, browse: bool) -> None:
        listener = listen(app.files[0].file.path, port)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={app.tokens[0]}"
        self._closing, self._closed = threading.Event(), threading.Event()
        work = self._serve(app, listener)
        threading.Thread(target=asyncio.run, args=[work], daemon=True).start()
        if browse:
            threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()

    async def _serve(self, app: ReviewApp, listener: socket.socket) -> None:
        # With no access log, since each line of one would hold the token.
        runner = web.AppRunner(app.application(), access_log=None, shutdown_timeout=1)
        try:
            await runner.setup()
            await web.SockSite(runner, listener).start()
            while not self._closing.is_set():
                await asyncio.sleep(0.1)
            await runner.cleanup()
        finally:
            self._closed.set()

    def wait(self) -> None:
        """Serves the page until Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while not self._closed.wait(0.5):  # Windows cannot interrupt a wait with no end.
                pass
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._closed.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The review page is at {self.url}"
