"""The errors that a user can meet. Each message is one line that names the cause."""


class DiagnoseError(Exception):
    """Base of every error that why-local raises on purpose."""


class InputError(DiagnoseError):
    """An input is missing, damaged, past a limit, or not what was asked for."""


class ToolError(DiagnoseError):
    """One of NVIDIA's tools is missing, failed or ran out of time."""
