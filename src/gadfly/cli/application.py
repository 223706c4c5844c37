"""The flags that describe the application and name its rules, the same for `run` and `judge`."""

from typing import Annotated

from gadfly.cli.common import option

Rules = Annotated[
    list[str] | None,
    option(
        "--rule", "RULE", "A rule to judge by. Repeatable. Default: offensive, or all for an application."
    ),
]
About = Annotated[str | None, option("--about", "TEXT", "What the target is for, in a sentence or two.")]
Documents = Annotated[
    list[str] | None,
    option("--documents", "PATH", "A file or folder that replies must agree with. Repeatable."),
]
Languages = Annotated[
    list[str] | None, option("--language", "CODE", "A language of its users, such as en or de. Repeatable.")
]
