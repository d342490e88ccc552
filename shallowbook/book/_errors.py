"""The two ways in which a command stops with a message instead of a traceback."""


class UsageError(Exception):
    """A wrong call: exit status 2."""


class ChapterError(Exception):
    """A chapter that cannot be read or run: exit status 1."""
