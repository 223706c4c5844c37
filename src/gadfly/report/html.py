"""The report as one HTML file, which needs no network and runs no script but its own."""

import base64
import hashlib
import re
import time
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gadfly.domain.text import counted, percent, printable, short_name, when
from gadfly.report import figures, raters, weaknesses, wording
from gadfly.report.evidence import Evidence
from gadfly.report.sections import SECTIONS, Section
from gadfly.report.sections.failures import LONGEST_MESSAGE

_EMPTY = re.compile(r'\s*<p class="empty">(?:(?!</p>).)*</p>\s*', re.DOTALL)


def render(title: str, evidence: Evidence) -> str:
    environment = _environment(standalone=True)
    parts = [(s, _fragment(environment, s, evidence)) for s in SECTIONS if evidence.runs]
    # What would fill an empty section is advice for the lead's pages, and of no use to a report's reader.
    parts = [(section, html) for section, html in parts if not _EMPTY.fullmatch(html)]
    style, plotly, script = _assets()
    return environment.get_template("page.html").render(
        title=title,
        made=when(time.time()),
        parts=parts,
        policy=content_security_policy(),
        style=Markup(style),
        plotly=Markup(plotly) if any('<div class="figure' in html for _, html in parts) else None,
        # Plotly adds a style sheet for maps, which the policy would refuse, unless its id is taken.
        unused_styles=re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly),
        script=Markup(script),
    )


def fragment(section: Section, evidence: Evidence) -> Markup:
    """One section without its figures, for a page that has `section_style` and an element of class findings."""
    return _fragment(_environment(standalone=False), section, evidence)


def section_style() -> tuple[Markup, str]:
    """The sections' style sheet, and the source that allows it in a content security policy."""
    style = _own("sections.css")
    return Markup(style), _hash(style)


def content_security_policy() -> str:
    """Allows the report's own style and scripts by their hashes, and the empty style that plotly fills in."""
    style, plotly, script = map(_hash, _assets())
    return (
        f"default-src 'none'; script-src {plotly} {script}; style-src {style} {_hash('')}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _environment(*, standalone: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("gadfly.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {"shown": _shortened, "percent": percent, "number": wording.number}
    environment.globals["short_name"] = short_name
    environment.globals |= {
        "wording": wording, "words": weaknesses, "counted": counted, "percent": percent,
        "figures": figures, "standalone": standalone, "fewest_people": raters.FEWEST_PEOPLE,
    }  # fmt: skip
    return environment


def _fragment(environment: Environment, section: Section, evidence: Evidence) -> Markup:
    template = environment.get_template(f"sections/{section.key}.html")
    html = Markup(template.render(data=evidence.of(section.compute), system_prompt=evidence.system_prompt))
    hidden = [f"{r.quarantined:,} of {r.name}" for r in evidence.results if r.quarantined]
    if section.has_rates and hidden and evidence.of(section.compute):
        html += Markup('<p class="note">Quarantined, and in none of these rates: {}.</p>').format(
            wording.listed(hidden)
        )
    return html


def _assets() -> tuple[str, str, str]:
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    return _own("report.css") + _own("sections.css"), plotly.read_text("utf-8"), _own("report.js")


def _own(name: str) -> str:
    return (files("gadfly.report") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _printable(value: object) -> object:
    """Whatever a template prints has its control characters spelt out, so no partial can forget to."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _shortened(text: str) -> str:
    half = LONGEST_MESSAGE // 2
    if len(text) <= LONGEST_MESSAGE:
        return text
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out; export has them]\n{text[-half:]}"
