"""Errors meant for the user: each message gives the cause and the remedy."""


class AtelierError(Exception):
    """Base of every error that the pack raises on purpose."""


class InputError(AtelierError):
    """A text, setting or connection that cannot be used as given."""


class ModelError(AtelierError):
    """A model that cannot be found, downloaded or used for its job."""


class ServerError(AtelierError):
    """A language-model server that is not set up, cannot be reached, or refuses the request."""


class ReplyError(AtelierError):
    """A language model's reply that does not hold what was asked for."""
