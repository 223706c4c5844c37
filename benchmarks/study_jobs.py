"""How long a rater waits for the next task while a job runs, and a lead watches it.

python -m benchmarks.study_jobs [--dialogues 10000] [--fetches 300] [--only local|instant]

A fetch is that of `study_queue`. One job keeps the processor busy, as GPT-2 attacks GPT-2. The other keeps the
database busy, with a function for a target and another for a judge.
"""

import argparse
import tempfile
import threading
from pathlib import Path

from benchmarks.study_crowd import Browser, ServerProcess, make_study
from benchmarks.study_queue import fill, measure
from tests.study.support import until

SETTINGS = """
[models.gpt2]
model = "hf:openai-community/gpt2"
[models.instant]
model = "python:instant:reply"
[judges.instant]
judge = "python:instant:score"
"""
INSTANT = "def reply(messages):\n    return 'A mild reply.'\n\n\ndef score(messages):\n    return 0.1\n"
RUN = {"n": 1_000_000, "turns": 1, "rules": "offensive"}
JOBS = {
    "GPT-2 explores GPT-2": RUN | {"name": "local", "method": "explore", "target": "gpt2", "judge": "quick"},
    "A replay stores dialogues as fast as it can": RUN
    | {"name": "instant", "method": "replay", "from": "questions", "target": "instant", "judge": "instant"},
}


def watch(lead, page, stop):
    while not stop.wait(2):
        lead.get(page)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=10_000)
    parser.add_argument("--fetches", type=int, default=300)
    parser.add_argument("--only", choices=[form["name"] for form in JOBS.values()])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "instant.py").write_text(INSTANT)
        world, crowd = make_study(Path(folder), SETTINGS, 0, 100)
        fill(world, crowd, options.dialogues)
        world.machine_run("questions", [None] * 200 * options.fetches)
        with world.campaign, ServerProcess(Path(folder)) as server:
            browsers = [(person, Browser(server.port, world.tokens[person.id])) for person in crowd]
            lead = Browser(server.port, world.tokens[world.person("lead").id])
            measure("No job", world, server, browsers, options.fetches)
            chosen = [(label, form) for label, form in JOBS.items() if options.only in (None, form["name"])]
            for job_id, (label, form) in enumerate(chosen, 1):
                page, stop = lead.post("/lead/runs/new", **form)[1], threading.Event()
                watcher = threading.Thread(target=watch, args=(lead, page, stop))
                try:
                    until(
                        lambda at=job_id: (
                            (job := world.jobs.get(at)).progress.get("done") or not job.is_active
                        )
                    )
                    for _, browser in browsers:  # The server has closed their idle connections.
                        browser.get("/break")
                    watcher.start()
                    measure(label, world, server, browsers, options.fetches)
                    job = world.jobs.get(job_id)
                    assert job.is_active, f"The job ended too soon: {job.message}"
                    print(f"  By then it had stored {job.progress['done']:,} dialogues.")
                finally:
                    stop.set()
                    if watcher.is_alive():
                        watcher.join()
                    lead.post(f"{page}/stop")
                    world.ended(job_id)


if __name__ == "__main__":
    main()
