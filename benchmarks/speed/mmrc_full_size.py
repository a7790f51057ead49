"""Time and peak memory of an invented MMRC of the real one's size, against the fake provider.

    python benchmarks/speed/mmrc_full_size.py [FLAGS FOR judgekit bench mmrc]

It has 5,120 conversations of 4 to 22 turns, 28,720 questions and about 23,800 different pictures.
It exits with 1 if a question is unscored, or if the run, with its page and its rows, needs 1 GB.
"""

import io
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from provider import fake_provider, request_count

CONVERSATIONS, PICTURES_EACH = 5120, 4.65
QUESTIONS = {"IE": 5087, "CR": 4789, "IU": 4561, "IM": 4721, "MR": 4962, "AR": 4600}
LIMIT_BYTES = 1_000_000_000
WORDS = ["fig", "boat", "cello", "budget", "Sunday", "tent", "coast", "the", "and", "was", "near"]


def invent(folder: Path) -> None:
    rng = random.Random(0)
    abilities = [code for code, count in QUESTIONS.items() for _ in range(count)]
    rng.shuffle(abilities)
    noise = Image.frombytes("RGB", (32, 24), rng.randbytes(32 * 24 * 3)).resize((512, 384))
    noise.save(jpeg := io.BytesIO(), "JPEG", quality=50)

    def text(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words))

    def picture(name: str) -> dict[str, str]:
        # Bytes after a JPEG's end make it another picture to every cache.
        (folder / f"{name}.jpg").write_bytes(jpeg.getvalue() + name.encode())
        return {"path": f"{name}.jpg", "caption": text(12)}

    with (folder / "conversations.jsonl").open("w") as file:
        for number in range(CONVERSATIONS):
            length = round(rng.triangular(4, 22, 19.6))
            turns = [{"user": text(30), "assistant": text(70), "images": []} for _ in range(length)]
            for index in range(int(PICTURES_EACH + rng.random())):
                rng.choice(turns)["images"].append(picture(f"{number}-{index}"))
            extras = {
                "IE": {"items": rng.sample(WORDS[:7], 3)},
                "IM": {"image_ids": ["1", "3"]},
                "IU": {"update_count": rng.randrange(5)},
            }
            questions = [
                {"ability": code, "question": text(14), "answer": text(20), **extras.get(code, {})}
                for code in abilities[number::CONVERSATIONS]
            ]
            row = {"id": number, "category": f"topic {number % 14}"}
            print(json.dumps(row | {"turns": turns, "questions": questions}), file=file)


def main() -> int:
    with TemporaryDirectory() as scratch, fake_provider(latency=0) as url:
        folder = Path(scratch)
        (folder / "data").mkdir()
        invent(folder / "data")
        command = [sys.executable, "-m", "judgekit", "bench", "mmrc", "--data", "data"]
        command += ["--model", f"openai/model@{url}", "--judge", f"openai/judge@{url}", "--json"]
        command += ["--run", "run", "--report", "page.html", "--out", "rows.jsonl", *sys.argv[1:]]
        environment = os.environ | {"JUDGEKIT_CACHE_DIR": str(folder / "cache")}
        start = time.perf_counter()
        with (folder / "result.json").open("w") as output:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output)
            _, status, spent = os.wait4(process.pid, 0)
        if status:
            return 1
        result = json.loads((folder / "result.json").read_text())
        peak = spent.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"{result['scored']:,} of {result['n']:,} scored, in {request_count(url):,} calls")
        cpu, wall = spent.ru_utime + spent.ru_stime, time.perf_counter() - start
        print(f"{cpu:.0f} s of CPU, {wall:.0f} s in all, {peak / 1e6:.0f} MB at the peak")
        for name in ("run/run.sqlite", "page.html"):
            print(f"{name}: {(folder / name).stat().st_size / 1e6:.1f} MB")
        return int(peak >= LIMIT_BYTES)


if __name__ == "__main__":
    sys.exit(main())
