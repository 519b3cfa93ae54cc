"""The error that users see."""


class InputError(Exception):
    """Something the user can mend. The message names the file, the place and the fix."""
