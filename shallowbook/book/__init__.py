"""Executing, rendering and exporting the chapters. Its interface is the command line."""

__all__: list[str] = []
