"""MMRC-style evaluation (Xue et al., 2025): memory and reasoning in long conversations."""
