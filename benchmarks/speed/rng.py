"""RNG-Bench's cost in CPU, memory and disk: `python benchmarks/speed/rng.py`.

It exits with 1 if a limit is passed. Times are CPU times, and the limits are ratios within one run.
"""

import io
import json
import os
import random
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from judgekit.benchmarks.rng.episodes import Episode, Setting
from judgekit.benchmarks.rng.maze import observations as maze_views
from judgekit.benchmarks.rng.maze.environment import MazeEnvironment
from judgekit.benchmarks.rng.options import WALL_STYLES, MazeOptions, PairsOptions
from judgekit.benchmarks.rng.pairs import observations as pairs_views
from judgekit.benchmarks.rng.pairs.environment import PairsEnvironment, PairsPolicy

PASSES = 9
STYLE_LIMIT, ENCODING_LIMIT, MEMORY_LIMIT_MB, DISK_GROWTH_LIMIT = 2, 3, 500, 1.25
Work = Callable[[], object]


def milliseconds(jobs: dict[str, list[Work]]) -> dict[str, float]:
    """The median time for one piece of each job. The jobs take turns, so load hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(PASSES):
        for name, pieces in jobs.items():
            start = time.process_time()
            for piece in pieces:
                piece()
            times[name].append(1000 * (time.process_time() - start) / len(pieces))
    return {name: sorted(each)[PASSES // 2] for name, each in times.items()}


def frames() -> bool:
    play = MazeEnvironment(Episode(Setting("13x13", "", "full"), 0), MazeOptions())
    for action in play.route:
        play.take(f"Action: {action}")
    views = [*(f"3d-{style}" for style in WALL_STYLES), "2d", "2d-cone"]
    painters = {view: maze_views.MazeRenderer(play.maze, view, play.budget) for view in views}
    jobs: dict[str, list[Work]] = {
        view: [partial(painter.draw, state) for state in play.states]
        for view, painter in painters.items()
    }
    scaled = maze_views.MazeRenderer(play.maze, "3d-plain", play.budget, 512)
    jobs["3d-plain at 512"] = [partial(scaled.draw, state) for state in play.states]
    jobs["JPEG alone"] = [
        lambda canvas=canvas: canvas.save(io.BytesIO(), "JPEG", quality=maze_views.QUALITY)
        for canvas in map(painters["3d-plain"].canvas, play.states)
    ]
    game = PairsEnvironment(Episode(Setting("10x10", "", "full"), 0), PairsOptions())
    player = PairsPolicy(game, random.Random(0))
    while not game.over:
        game.take(player.move().reply(cot=False))
    boards = [state.cards for state in game.states[::6]]
    jobs["pairs text"] = [partial(pairs_views.board_text, game.board, cards) for cards in boards]
    for theme in ("noise", "ascii"):
        draw = pairs_views.BoardRenderer(game.board, theme, 0).draw
        jobs[f"pairs {theme}"] = [partial(draw, cards) for cards in boards]

    times = milliseconds(jobs)
    for name, spent in times.items():
        print(f"{name:18}{spent:6.2f} ms a frame")
    style = max(times[f"3d-{each}"] for each in WALL_STYLES) / times["3d-plain"]
    encoding = times["3d-plain"] / times["JPEG alone"]
    print(f"Slowest style over plain: {style:.2f} (limit {STYLE_LIMIT})")
    print(f"Plain over its JPEG encoding: {encoding:.2f} (limit {ENCODING_LIMIT})")
    return style <= STYLE_LIMIT and encoding <= ENCODING_LIMIT


class Flipper(BaseHTTPRequestHandler):
    """A provider that flips legal cards at random, so that a game shows many different boards."""

    rng = random.Random(0)
    gone: set[str] = set()  # noqa: RUF012
    most_images = 0

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        Flipper.most_images = max(Flipper.most_images, body.count(b"data:image"))
        last = body[body.rfind(b'"role"') :].decode()
        for pair in re.findall(r"a match\. You turned over (\w\w) and (\w\w)", last):
            self.gone.update(pair)
        taken = {*self.gone, *re.findall(r"your first card, (\w\w),", last)}
        cards = [row + column for row in "abcdefghij" for column in "ABCDEFGHIJ"]
        text = f"Action: {self.rng.choice([card for card in cards if card not in taken])}"
        reply = json.dumps({"choices": [{"message": {"content": text}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


def long_game() -> bool:
    """One 10x10 game in pictures through the command line, stopped at three lengths."""
    server = HTTPServer(("127.0.0.1", 0), Flipper)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model, per_call = f"openai/flipper@http://127.0.0.1:{server.server_port}/v1", []
    for calls in (50, 100, 250):
        Flipper.gone.clear()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's peak memory, so this runs before the frames.
            command = f"-m judgekit bench rng-pairs --seeds 0 --run run --max-steps {calls}".split()
            environment = {**os.environ, "JUDGEKIT_CACHE_DIR": f"{folder}/cache"}
            subprocess.run(
                [sys.executable, *command, "--model", model],
                cwd=folder,
                env=environment,
                check=True,
                capture_output=True,
            )
            disk = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
            with closing(sqlite3.connect(f"{folder}/run/run.sqlite")) as run:
                stored = run.execute("SELECT count(*) FROM pictures").fetchone()[0]
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
        peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        per_call.append(disk / calls)
        print(
            f"{calls} calls: {Flipper.most_images} images in the last, {stored} stored, "
            f"{disk / 1e6:.1f} MB on disk, {peak:.0f} MB of memory, {seconds:.1f} CPU seconds"
        )
    server.shutdown()
    return peak < MEMORY_LIMIT_MB and per_call[-1] <= DISK_GROWTH_LIMIT * per_call[0]


if __name__ == "__main__":
    sys.exit(not all([long_game(), frames()]))
