"""`bench`: run a benchmark from end to end."""

from typing import Any

from judgekit.api.calls import run_job
from judgekit.api.outputs import Location
from judgekit.benchmarks.job import BenchJob, BenchRequest
from judgekit.benchmarks.results import BenchResult
from judgekit.benchmarks.setup import ModelChoice
from judgekit.core.keywords import in_python_terms
from judgekit.core.options import NOT_FOR_BENCHMARKS, CallOptions, JudgeOptions
from judgekit.judges import JudgeChoice
from judgekit.results import JobResult


def bench(
    name: str,
    *,
    data: Location | None = None,
    model: ModelChoice | None = None,
    judge: JudgeChoice | None = None,
    predictions: Location | None = None,
    run: Location | None = None,
    recipe: Location | None = None,
    limit: int | None = None,
    model_key_env: str | None = None,
    out: Location | None = None,
    report: Location | None = None,
    **options: Any,
) -> BenchResult:
    """Run a benchmark, or resume it.

    `mmrc`, `convbench`, `mem-gallery`, `locomo`, `rng-pairs` and `rng-maze` test the `model`: a
    litellm name, or a function from OpenAI-style messages to text. `judgebench`, `llmbar`,
    `rm-bench` and `rewardbench2` test the `judge`. `options` are the benchmark's own, and those of
    `score` that concern the judge and the calls.
    """
    shared = {*CallOptions.keywords(), *JudgeOptions.keywords()} - {*NOT_FOR_BENCHMARKS}
    given = {keyword: value for keyword, value in options.items() if keyword in shared}
    with in_python_terms():
        request = BenchRequest(
            name,
            CallOptions.from_keywords(given),
            JudgeOptions.from_keywords(given, judge=judge),
            {keyword: value for keyword, value in options.items() if keyword not in shared},
            data=data,
            model=model,
            model_key_env=model_key_env,
            predictions=predictions,
            run=run,
            recipe=recipe,
            limit=limit,
        )
        job, outputs = BenchJob(request), given | {"out": out, "report": report}
        return run_job(_bench_result, job, outputs, runtime=job.runtime, quiet=True)


def _bench_result(result: JobResult) -> BenchResult:
    found: BenchResult = result.findings
    return found
