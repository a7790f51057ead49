"""LoCoMo: questions about very long conversations between two people."""
