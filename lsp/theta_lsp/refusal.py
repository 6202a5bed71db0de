"""The one error that a feature raises on purpose."""


class Refusal(Exception):
    """A request that cannot be met. The editor shows the message, which gives the cause and the fix."""
