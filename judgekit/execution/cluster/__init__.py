"""Running a job on a Ray cluster. Only this package imports Ray.

The driver keeps the cache, the rate limits and the spending cap, and workers ask it for all three.
So a worker that dies takes nothing with it but its calls in flight, and its units run elsewhere.
"""

from judgekit.execution.cluster.pool import on_cluster

__all__ = ["on_cluster"]
