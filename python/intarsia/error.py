"""The package's only exception type."""


class Error(Exception):
    """Raised for every failure. The message gives the cause, the location and the fix.

    `code` is one of "invalid_argument", "invalid_model", "unsupported", "io", "invalid_state", "resource_exhausted",
    "cancelled", "backend" and "internal".
    """

    __module__ = "intarsia"

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code

    def __repr__(self) -> str:
        return f"intarsia.Error({str(self)!r}, code={self.code!r})"
