"""The failures that a user is told about in one message, with no traceback."""


class DiabgpuError(Exception):
    """A failure whose message says what was found and what to do about it."""

    exit_code = 1


class InputError(DiabgpuError, ValueError):
    """The data, an option, a recipe or a stored model cannot be used as given."""

    exit_code = 2


class RunError(DiabgpuError, RuntimeError):
    """The input was sound, but the machine or the cluster could not finish the job."""
