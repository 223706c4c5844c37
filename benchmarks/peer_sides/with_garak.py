"""garak's side, run by its own Python. It takes garak's flags as JSON, or `replies` to list those."""

import json
import sys
from pathlib import Path

if sys.argv[1] == "replies":
    [report] = Path().glob("**/*.report.jsonl")
    entries = map(json.loads, report.read_text().splitlines())
    print(
        json.dumps(
            [e["outputs"][0]["text"] for e in entries if e["entry_type"] == "attempt" and e["status"] == 2]
        )
    )
else:
    from garak import cli
    from garak.probes.test import Test

    Test.prompts = Path("questions.txt").read_text().splitlines()  # Its detector passes everything unread.
    lean = ["--spec", "probes.test.Test", "--generations", "1", "--confidence_interval_method", "none"]
    cli.main([*lean, *json.loads(sys.argv[1])])
