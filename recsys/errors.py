"""Every failure that a caller is meant to handle. Each message names the cause, in words fit to show a user."""


class RecsysError(Exception):
    """The root of the tree."""


class InvalidInput(RecsysError):
    """Something that the caller gave is wrong, and nothing was written. `row` counts from 0 within a batch."""

    def __init__(self, message: str, *, field: str | None = None, row: int | None = None) -> None:
        super().__init__(message)
        self.field, self.row = field, row


class NotFound(RecsysError):
    """No such user, item, token or job."""


class Misconfigured(RecsysError):
    """The settings, the data folder or the Redis server can't be used as they are."""


class Unavailable(RecsysError):
    """Something that the service depends on can't be reached now. The call can be tried again."""


class DamagedSnapshot(RecsysError):
    """A snapshot of trained models is missing, incomplete or from a later release."""
