"""Errors meant for the user: each message gives the cause and the remedy."""


class AtelierError(Exception):
    """Base of every error that the pack raises on purpose.

    `about` names the input that must change. On the canvas, the error shows in the node that
    provides that input.
    """

    is_shown = False
    """Whether the canvas has been told of it."""

    def __init__(self, message: str, about: str = "") -> None:
        super().__init__(message)
        self.about = about


class InputError(AtelierError):
    """A text, setting or connection that cannot be used as given."""


class ModelError(AtelierError):
    """A model that cannot be found, downloaded or used for its job."""


class ServerError(AtelierError):
    """A language-model server that is not set up, cannot be reached, or refuses the request."""

    def __init__(self, message: str) -> None:
        super().__init__(message, about="language_model")


class ReplyError(AtelierError):
    """A language model's reply that does not hold what was asked for."""
