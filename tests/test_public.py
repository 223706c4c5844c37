"""What users' programs may rely on. A released line of public.txt may gain an optional argument, but never go."""

import dataclasses
import inspect
from pathlib import Path

import typer

import gadfly
from gadfly.cli.app import build
from gadfly.web.app import create_app
from tests import reference

LISTED = Path(__file__).with_name("public.txt")
PARTS = ("attackers", "files", "judges", "releases", "study", "weaknesses")
FOR_A_METHOD = (
    "propose",
    "follow_up",
    "observe",
    "finish",
    "ask_attacker",
    "examples",
    "round_size",
    "uses_attacker",
)
FOR_THE_WEB_APP = ("panel", "surface")


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def python_names(campaign):
    yield from (f"gadfly.{name}" for name in gadfly.__all__)
    yield from (f"{kind.__name__}{parameters(kind)}" for kind in (gadfly.Campaign, gadfly.ReadOptions))
    for name in gadfly.__all__:
        if dataclasses.is_dataclass(kind := getattr(gadfly, name)) and name not in (
            "ReadOptions",
            "MethodContext",
        ):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for name, member in vars(gadfly.Method).items():
        if name in FOR_A_METHOD:
            yield f"Method.{name}{parameters(member) if inspect.isfunction(member) else ''}"
    for path, owner in (("Campaign", campaign), *((f"Campaign.{p}", getattr(campaign, p)) for p in PARTS)):
        for name, member in vars(type(owner)).items():
            if not name.startswith("_") and name not in FOR_THE_WEB_APP:
                yield f"{path}.{name}{parameters(member) if inspect.isfunction(member) else ''}"
    result = campaign.run("a", questions=["Hello?"], target=lambda _: "Hello.", judge=lambda _: 0)
    yield from (f"RunResult.{field.name}" for field in dataclasses.fields(result))


def commands():
    for name, command in reference.commands(typer.main.get_command(build()), "gadfly"):
        yield name
        yield from (f"{name} {flag}" for p in command.params for flag in p.opts if flag.startswith("-"))


def routes(campaign):
    for rule in create_app(campaign).url_map.iter_rules():
        yield from (f"{method} {rule.rule}" for method in rule.methods & {"GET", "POST"})


def test_the_public_names_are_the_listed_ones(campaign):
    found = sorted({*python_names(campaign), *commands(), *routes(campaign)})
    assert found == LISTED.read_text(encoding="utf-8").splitlines()
