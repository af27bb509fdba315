"""The one exception that users are meant to see."""


class UserError(Exception):
    """A fault that the user can fix. The message names cause and remedy, and is shown with no traceback."""
