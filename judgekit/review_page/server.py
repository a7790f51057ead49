"""The review page's server. It answers only on loopback, and only to the holder of its URL."""

import asyncio
import gc
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path

import jinja2
from aiohttp import web
from pydantic import ValidationError

from judgekit.core.errors import JudgekitError, UsageError
from judgekit.core.options import ReviewOptions
from judgekit.core.types import Image, Json, to_json
from judgekit.core.types.image import portable
from judgekit.reports import RowView, all_printable
from judgekit.reports.glossary import AGREEMENT, DIFFERENCES, GENERAL, terms_in
from judgekit.reports.names import ShortNames
from judgekit.reports.page import bundle
from judgekit.results.seen import NAMELESS
from judgekit.review_page.access import token_for
from judgekit.review_page.files import ReviewedFile
from judgekit.review_page.label_routes import Labelling, LabelRequest, RaterRequest
from judgekit.review_page.listing import View
from judgekit.review_page.people import agreement_so_far
from judgekit.review_page.side_by_side import SideBySide
from judgekit.stats.intervals import critical_value

_ASSETS = Path(__file__).with_name("assets")
_BROWSED, _YEAR = "judgekit-browsed", 365 * 24 * 3600
"""Marks a browser that was shown verdicts under no name. A cookie holds for every port."""
_SCRIPTS = ("rater.js", "choices.js", "parts.js", "labelling.js", "findings.js", "review.js")
_OWN_NAMES = ("127.0.0.1", "localhost")
_PICTURES_KEPT, _PICTURE_SIDE = 500, 2048
_FIRST_ROWS = 1000
_log = logging.getLogger("judgekit")


class QueryRequest(RaterRequest, View):
    pass


class RowRequest(RaterRequest):
    row: str


_REQUESTS: dict[str, type[RaterRequest]] = {
    "query": QueryRequest,
    "row": RowRequest,
    "label": LabelRequest,
    "agreement": RaterRequest,
}


class ReviewApp:
    def __init__(self, files: Sequence[ReviewedFile], options: ReviewOptions) -> None:
        self.files, self.rater = list(files), options.rater
        self.tokens = [token_for(file.file.path) for file in files]
        """A link that was printed for any of the files opens the page."""
        self._labelling = Labelling(self.files, options)
        self._pairs: dict[tuple[int, int], SideBySide] = {}
        self._pictures: dict[str, Image] = {}
        self._problems = [problem for file in files for problem in file.problems]
        for problem in self._problems:
            _log.warning("%s", problem)
        self._loading = True

    async def _while_serving(self, _: web.Application) -> AsyncIterator[None]:
        loader = asyncio.create_task(self._load())
        yield
        loader.cancel()

    async def _load(self) -> None:
        gc.disable()  # Everything that is made here is kept, and looking for garbage is slow.
        try:
            for file in self.files:
                try:
                    for _ in file.load():
                        await asyncio.sleep(0)
                except JudgekitError as error:
                    self._problems.append(
                        f"{error} Only the {file.size:,} rows before it are shown."
                    )
                    _log.warning("%s", self._problems[-1])
            critical_value(degrees=2)  # SciPy loads now, and not during the first filter.
        finally:
            self._loading = False
            gc.freeze()
            gc.enable()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        app.cleanup_ctx.append(self._while_serving)
        app.router.add_get("/", self._page)
        app.router.add_get("/picture/{digest}", self._picture)
        app.router.add_post("/api/{route:query|row|label|agreement}", self._api)
        return app

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # Another site can make a browser call this port, or point its own name at this machine.
        host = request.headers.get("Host", "")
        if host.rsplit(":", 1)[0] not in _OWN_NAMES:
            raise web.HTTPForbidden(text="Open this page at 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="Only the review page itself may ask for this.")
        token = request.query.get("token", "").encode(errors="replace")
        if not any(secrets.compare_digest(token, each.encode()) for each in self.tokens):
            raise web.HTTPForbidden(
                text="Open the URL that judgekit review printed when it started."
            )
        response = await handler(request)
        response.headers.update(
            {
                "Cache-Control": "no-store",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
                "X-Frame-Options": "DENY",
            }
        )
        return response

    async def _page(self, _: web.Request) -> web.Response:
        template = jinja2.Template((_ASSETS / "review.html").read_text("utf-8"), autoescape=True)
        names = [file.name for file in self.files]
        session = {"rater": self.rater, "nameless": NAMELESS, "files": names}
        own = bundle([_ASSETS / name for name in _SCRIPTS], _ASSETS / "review.css")
        page = template.render(session=all_printable(session), **own)
        return web.Response(text=page, content_type="text/html")

    async def _picture(self, request: web.Request) -> web.Response:
        """Only one that a row has just shown, so no path ever comes from the browser."""
        if (image := self._pictures.get(request.match_info["digest"])) is None:
            raise web.HTTPNotFound
        try:
            kind, data = await asyncio.to_thread(portable, image, _PICTURE_SIDE)
        except JudgekitError as error:
            raise web.HTTPNotFound(text=str(error)) from None
        return web.Response(body=data, content_type=kind)

    async def _api(self, request: web.Request) -> web.Response:
        route = request.match_info["route"]
        try:
            asked = _REQUESTS[route].model_validate_json(await request.read())
            if max(asked.file, asked.against or 0) >= len(self.files):
                raise UsageError("That file is not under review. Choose one above.")
            if route == "label" and _BROWSED in request.cookies:
                self._labelling.note_naming(asked.rater)
            found = await getattr(self, f"_{route}")(asked)
        except ValidationError:
            text = "The page's address holds something that it cannot read. Open the printed URL."
            raise web.HTTPBadRequest(text=text) from None
        except JudgekitError as error:
            raise web.HTTPBadRequest(text=all_printable(str(error))) from None
        response = web.json_response(all_printable(found), dumps=to_json)
        if route in ("query", "row") and asked.rater.strip() in ("", NAMELESS):
            response.set_cookie(_BROWSED, "1", max_age=_YEAR, httponly=True, samesite="Strict")
        return response

    async def _whole(self, *places: int) -> None:
        """Wait for files that are still being read."""
        while not all(self.files[place].loaded for place in places):
            if not self._loading:
                raise UsageError(" ".join(self._problems) or "The file could not be read.")
            await asyncio.sleep(0.02)

    async def _pair(self, asked: RaterRequest) -> SideBySide | None:
        if asked.against is None:
            return None
        key = asked.against, asked.file
        await self._whole(*key)
        if key not in self._pairs:
            try:
                self._pairs[key] = SideBySide(self.files[key[0]], self.files[key[1]])
            except JudgekitError as error:
                text = f"These two files cannot be compared. {error}"
                if "--" in text:
                    text += " The flags are those of judgekit diff."
                raise UsageError(text) from error
        return self._pairs[key]

    async def _query(self, asked: QueryRequest) -> Json:
        file = self.files[asked.file]
        # A small file is whole on the first screen.
        while not file.loaded and file.size < _FIRST_ROWS and self._loading:
            await asyncio.sleep(0.02)
        source = await self._pair(asked) or file
        found = source.query(asked)
        shown = []
        for row in found["rows"]:
            names = source.shown_names(row["index"])
            row["key"] = names[-1]  # What a link calls the line.
            shown += names
        self._labelling.seen_by(asked.rater).add(shown)
        found["figures"] = [
            {"label": tile.label, "value": tile.value, "detail": tile.detail}
            for tile in found["figures"]
        ]
        said = [text for tile in found["figures"] for text in tile.values()]
        if "verdict" in found:
            said.append(found["verdict"]["text"])
        found["terms"] = terms_in(said, {**GENERAL, **DIFFERENCES})
        return found | {"loading": not file.loaded and self._loading, "problems": self._problems}

    async def _row(self, asked: RowRequest) -> Json:
        file, pair = self.files[asked.file], await self._pair(asked)
        while file.names.place(asked.row) is None and self._loading:
            await asyncio.sleep(0.02)
        if (index := (pair or file.names).place(asked.row)) is None:
            raise UsageError(
                f"That row is not in {file.name}. It may have changed, or been removed."
            )
        self._labelling.seen_by(asked.rater).add((pair or file).shown_names(index))
        if pair:
            return {"title": pair.title(index), "views": [*map(self._shown, pair.views(index))]}
        view = file.view(index)
        questions = self._labelling.labellers[asked.file].questions(asked.rater, index, view.case)
        name = file.names.names[index]
        return {"views": [self._shown(view)], "row": name, "questions": questions}

    async def _label(self, asked: LabelRequest) -> Json:
        await self._whole(asked.file)
        found = self._labelling.act(asked)
        if task := found.get("task"):
            task["view"] = self._shown(task["view"])
        return found

    async def _agreement(self, asked: RaterRequest) -> Json:
        await self._whole(asked.file)
        metrics = await asyncio.to_thread(agreement_so_far, self.files[asked.file].file)
        said = [text for metric in metrics for text in metric["summary"]]
        short = ShortNames(said)
        for metric in metrics:
            metric["summary"] = list(map(short, metric["summary"]))
        return {"metrics": metrics, "terms": terms_in(said, {**GENERAL, **AGREEMENT})}

    def _shown(self, view: RowView) -> Json:
        images = view.images
        for image in images:
            self._pictures.pop(image.digest, None)
            self._pictures[image.digest] = image
        while len(self._pictures) > _PICTURES_KEPT + len(images):
            del self._pictures[next(iter(self._pictures))]
        return view.to_dict()
