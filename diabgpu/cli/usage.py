"""What every verb does differently from Typer's default, in its help and its usage errors."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


class _PlainHelp:
    """Shows no Python type, such as <bool>, beside a flag or an argument."""

    def format_help(self: Any, context: Any, formatter: Any) -> None:
        for parameter in self.get_params(context):
            if getattr(parameter, "is_flag", True):
                parameter.display_type_rich = lambda ctx: None
        super().format_help(context, formatter)  # type: ignore[misc]


class Verbs(_PlainHelp, TyperGroup):
    pass


class Verb(_PlainHelp, TyperCommand):
    allow_extra_args = True

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        if extra := super().parse_args(context, arguments):
            context.fail(
                f"{extra[0]!r} is one argument too many. Put a glob in quotes ('part*.csv'), "
                "and repeat an option for each of its values (--drop age --drop bmi)."
            )
        return extra
