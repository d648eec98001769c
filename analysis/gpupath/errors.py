class Refusal(Exception):
    """The request or its input is wrong. The command line prints the message and exits with 2."""
