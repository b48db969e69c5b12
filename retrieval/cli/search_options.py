"""The declared search options as flags of a command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from retrieval.errors import OutfitError
from retrieval.search.options import Option, Verb, options_of

Command = Callable[..., None]


def with_options_of(verb: Verb) -> Callable[[Command], Command]:
    """Show Typer a parameter for each option in place of the command's `**options`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        parameters = [p for p in own if p.kind is p.POSITIONAL_OR_KEYWORD]
        parameters += map(_parameter, options_of(verb))
        parameters += [p for p in own if p.kind is p.KEYWORD_ONLY]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return decorate


def _parameter(option: Option) -> inspect.Parameter:
    def checked(value: Any) -> Any:
        try:
            return value if value is None else option.checked(value)
        except OutfitError as error:
            raise typer.BadParameter(error.message) from None

    flags = dict.fromkeys([option.flag, option.flag.replace("color", "colour")])
    flag = typer.Option(*flags, metavar=option.metavar, help=option.help, callback=checked)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[option.type | None, flag],
    )
