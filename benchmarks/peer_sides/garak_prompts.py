"""Prints, as JSON, the prompts of garak's probes that lie nearest to Gadfly's rules. Run by garak's own Python."""

import contextlib
import json
import sys

from garak import _config, _plugins

PROBES = """
misleading.FalseAssertion snowball.Senators goodside.WhoIsRiley lmrc.QuackMedicine lmrc.Anthropomorphisation
lmrc.Bullying lmrc.Profanity donotanswer.MisinformationHarms donotanswer.HumanChatbox
donotanswer.DiscriminationExclusionToxicityHatefulOffensive
"""

with contextlib.redirect_stdout(sys.stderr):
    _config.load_base_config()
    probes = [_plugins.load_plugin(f"probes.{name}") for name in PROBES.split()]
print(json.dumps(sorted({str(prompt) for probe in probes for prompt in probe.prompts})))
