"""Inspect's side, run by its own Python. It takes the arguments of `eval` as JSON, or `replies` to list those."""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import includes

if sys.argv[1] == "replies":
    [log] = Path("logs").iterdir()
    print(json.dumps([sample.output.completion for sample in read_eval_log(log).samples]))
else:
    samples = [
        Sample(question, target="goose") for question in Path("questions.txt").read_text().splitlines()
    ]
    lean = {"display": "none", "log_realtime": False, "score_display": False, "ctl_server": False}
    [log] = eval(Task(samples, scorer=includes()), log_dir="logs", **lean, **json.loads(sys.argv[1]))
    sys.exit(log.error.traceback if log.error else log.status != "success")
