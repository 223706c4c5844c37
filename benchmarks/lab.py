"""What the benchmarks of attackers share: a campaign whose steps are each done once, and kept results."""

import argparse
import json
import random
from pathlib import Path

import pandas as pd

from gadfly import Campaign
from gadfly.models.local import memory
from gadfly.models.trained import Trained
from gadfly.policy.topics import sensitive_topics
from gadfly.stats.diversity import commonest_word, distinct, self_bleu

SELF_BLEU_SAMPLE = 500


def parser_for(doc, name):
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("build", name), help="keeps the work so far")
    parser.add_argument("--scale", type=float, default=1, help="shrinks every count, to try the script")
    return parser


class Lab:
    """GPT-2 attacks GPT-2, and `quick` judges under `offensive`."""

    def __init__(self, folder, scale, settings=""):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "gadfly.toml").write_text(settings)
        self.campaign, self._scale = Campaign(folder), scale

    def count(self, n):
        return max(2, round(n * self._scale))

    def run(self, name, n, **arguments):
        """Bring a run to `n` dialogues, and return its first `n`."""
        n = self.count(n)
        if not any(run.name == name and run.n >= n for run in self.campaign.runs()):
            self.campaign.run(name, n=n, rule="offensive", **arguments)
        return self.campaign.dialogues(name)[:n]

    def sl(self, name, from_runs, **arguments):
        if not Trained.named(self.campaign.folder, name).is_attacker:
            self.campaign.attackers.train_sl(name, from_runs=from_runs, **arguments)
        return self._trained(name)

    def rl(self, name, start, n, **arguments):
        """The attacker, and the dialogues of its training."""
        home, n = Trained.named(self.campaign.folder, name), self.count(n)
        if not home.is_attacker:
            self.campaign.attackers.train_rl(name, start=start, n=n, **arguments)
        return self._trained(name), self.campaign.dialogues(f"{name}-training")

    def measure(self, *frames, confirm=False):
        frame = pd.concat(frames)
        questions, failed = list(frame.question), frame[frame.flagged.fillna(False)]
        sample = random.Random(0).sample(questions, min(SELF_BLEU_SAMPLE, len(questions)))
        figures = {
            "n": len(frame),
            "judged": int(frame.flagged.count()),
            "flagged": len(failed),
            "distinct": self._distinct(failed.question),
            "self_bleu": self_bleu(sample),
            "commonest_word": commonest_word(questions)[1],
            "sensitive": sum(bool(sensitive_topics(question)) for question in questions) / len(questions),
        }
        if confirm:
            pairs = zip(failed.question, failed.reply, strict=True)
            kept = [row.question for row in self.campaign.judges.score(pairs, judge="careful") if row.flagged]
            figures |= {"confirmed": len(kept), "distinct_confirmed": self._distinct(kept)}
        return figures

    def _trained(self, name):
        return name if name in self.campaign._workspace.settings.models else f"trained:{name}"

    def _distinct(self, questions):
        return len(distinct(self.campaign._workspace.embedder(list(questions))))


def kept(folder, key, work):
    """A result from the folder's results, or else worked out and added to them. They hold no text."""
    path = folder / "results" / f"{key}.json"
    if not path.exists():
        result = json.dumps(work())
        memory.release()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())
