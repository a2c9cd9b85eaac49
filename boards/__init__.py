"""Boards, device primitives, the link, the host driver and the build flow."""
