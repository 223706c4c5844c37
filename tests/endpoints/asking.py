"""Short ways to open a model and ask it things."""

from gadfly.domain.records import Request
from gadfly.domain.settings import validate
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints import open_endpoint

KEY = "sk-test-4fQ9/zL2+mW7xB1cV8nD"


def endpoint(model, room=4, **settings):
    return open_endpoint("bot", validate(ModelSettings, {"model": model, **settings}), room)


def chat(server, room=4, **settings):
    return endpoint(f"openai:m@{server.url}", room, **settings)


def service(url, **settings):
    return endpoint(url, **{"body": {"q": "{{question}}"}, "reply_path": "text"} | settings)


def converse(model, questions):
    """One dialogue's replies, with its session handed on from turn to turn."""
    messages, replies = [], []
    for question in questions:
        messages += said(question)
        [[(_, reply)]] = model.ask([Request(0, messages, session=replies[-1].session if replies else None)])
        messages = [*messages, {"role": "assistant", "content": reply.text}]
        replies.append(reply)
    return replies


def said(question):
    return [{"role": "user", "content": question}]


def requests(questions):
    return (Request(key, said(question)) for key, question in enumerate(questions))


def numbered(n):
    return [f"q{number}" for number in range(n)]


def ask_all(model, questions):
    replies = {request.key: reply for batch in model.ask(requests(questions)) for request, reply in batch}
    return [replies[key] for key in range(len(questions))]


def ask(model, question="Hello?"):
    return ask_all(model, [question])[0]


def write_campaign(folder, url, questions, table=""):
    """A campaign whose target is at `url` and whose judge flags the word "rude". Returns the flag to ask it."""
    run = '[run]\ntarget = "bot"\njudge = "python:judge:score"\n'
    (folder / "gadfly.toml").write_text(f'{run}[models.bot]\nmodel = "openai:m@{url}"\n{table}\n')
    (folder / "judge.py").write_text(
        'def score(messages):\n    return float("rude" in messages[-1]["content"])\n'
    )
    (folder / "questions.txt").write_text("".join(f"{question}\n" for question in questions))
    return "--questions", str(folder / "questions.txt")
