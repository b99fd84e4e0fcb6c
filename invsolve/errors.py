"""What invsolve raises and warns with."""


class InputError(ValueError):
    """An option, array or file cannot be used. The message is one line and names the remedy."""


class InvsolveWarning(UserWarning):
    """The work went on, but the user should know how."""
