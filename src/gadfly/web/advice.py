"""Messages that were written for the command line, reworded for someone who has only the browser."""

import re

_REWORDINGS = [
    (r"Raise --max-\w+ to continue", "Raise it below to continue"),
    (r"Name its variable as api_key_env, in gadfly\.toml", "Add it to the model in the set-up"),
    (r"Give '(.*)' a \[models\.NAME\] table in gadfly\.toml with .*", r"Give '\1' its prices in the set-up."),
    (r"The environment variable GADFLY_\w+ is not set\..*", "The model's key is missing. Connect it again."),
    (r"Check GADFLY_\w+(, GADFLY_\w+)*, and", "Check the key, and"),
    (r"Check it with --dry-run --turns 2", "Check that with two messages in the chat"),
    (r"Add --question with what you typed", "Fill in what you typed"),
    (r"the text of --question", "that message"),
    (r"^The file (?=does not start with curl|holds several)", "What you pasted "),
    (r"Reach this service with a python: function", "The server's operator can connect it in Python"),
    (r"Use the same ones to continue it, or choose another --name", "Put those back, or start a new run"),
    (r"Use `gadfly retest`, or name a target with --target", "Retest it instead"),
    (r"First: gadfly weakness reopen \w+", "Open it again first."),
    (
        r"\[study\.instructions\] makes (.*) Remove a parameter or some levels",
        r"That makes \1 Shorten a list in step 4",
    ),
    (r"--from\b", "the earlier run"),
    (r"--(name|target|judge|tries)\b", r"\1"),
]


def for_browser(message: str) -> str:
    for pattern, words in _REWORDINGS:
        message = re.sub(pattern, words, message)
    return message
