"""The nine kinds of question, in the paper's order."""

SUBTASKS = {
    "FR": "Factual retrieval",
    "VS": "Visual-centric search",
    "TTL": "Test-time learning",
    "TR": "Temporal reasoning",
    "VR": "Visual-centric reasoning",
    "MR": "Multi-entity reasoning",
    "KR": "Knowledge resolution",
    "CD": "Conflict detection",
    "AR": "Answer refusal",
}
CONFLICT, UNANSWERABLE = "CD", "AR"
