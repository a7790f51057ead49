"""Mem-Gallery (Bei et al., 2026): long-term memory over dated chats with pictures."""
