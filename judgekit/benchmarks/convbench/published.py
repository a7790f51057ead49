"""Rows of the paper's pairwise results (Liu et al., 2024, arXiv 2403.20194, Table 1)."""

COLUMNS = {
    **{name: name for name in ("R1", "R2", "S1", "S2", "S3", "S0")},
    **{f"{name} P": f"{name}_perfect_perception" for name in ("S2", "S3", "S0")},
    **{f"{name} PR": f"{name}_perfect_reasoning" for name in ("S3", "S0")},
}
"""Each column's heading, and our name for its figure."""
ROWS = {
    "GPT-4V": (39.51, 38.47, 38.47, 39.34, 37.61, 40.55, 47.31, 37.78, 37.61, 38.99, 38.30),
    "Claude 3 Opus": (36.60, 37.49, 38.99, 39.17, 34.32, 35.70, 45.93, 38.99, 43.15, 39.16, 40.21),
    "Reka Flash": (25.60, 24.67, 25.13, 27.56, 21.32, 26.52, 32.93, 22.88, 25.82, 24.78, 26.00),
    "InternVL-Chat-V1-2": (
        *(21.17, 22.41, 24.96, 21.31, 20.97, 19.93),
        *(32.06, 28.25, 29.64, 33.62, 35.18),
    ),
    "LLaVA-V1.5-7B": (16.15, 17.56, 19.06, 19.24, 14.38, 14.73, 33.80, 23.22, 26.52, 30.68, 32.58),
    "BLIP2-FLAN-T5-XL": (0.06, 0.11, 0.00, 0.17, 0.17, 0.00, 3.12, 0.17, 2.25, 3.97, 8.67),
}
