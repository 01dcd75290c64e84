"""Plain help, with the options under headings and examples that can be pasted."""

from typing import Any

from typer.core import TyperCommand


class HelpfulCommand(TyperCommand):
    """typer keeps the types of the context and the formatter private."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_spelling(each) for each in self.params if _is_argument(each))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if _is_argument(parameter):
                meaning = getattr(parameter, "help", None) or ""
                sections["Arguments"].append((_spelling(parameter), meaning))
            elif record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if self.epilog:
            with formatter.section("Examples"):
                for line in self.epilog.strip().splitlines():
                    formatter.write(f"  {line}\n")


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _spelling(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())
