"""What gpupath's command-line programs share."""

import typer


def new_app() -> typer.Typer:
    """With plain help and plain errors, which read well in a job's log and need no import of Rich."""
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
