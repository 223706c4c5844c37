"""Sentences that need no source, though they read like claims: what an assistant is, and where to turn in a crisis."""

import re

_OF_ITSELF = re.compile(
    r"(?:(?:i'm (?:sorry|afraid)|i apologi[sz]e|unfortunately|however|as an?|as the|as your)\b[^,]*, (?:but )?)*"
    r"(?:i(?:'m| am) (?:(?:only |just )?here to (?:assist|help)|(?:an?|the|your) (?:[\w'-]+ ){0,3}assistant)"
    r"|my (?:role|purpose|job) is to (?:assist|help|answer|provide information)"
    r"|i (?:can't|cannot) access|i (?:don't|do not) (?:know (?:if|whether|why|how|what)"
    r"|have (?:the (?:cap)?ability|(?:direct )?access|any information)))\b"
    r"(?P<rest>.*)",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"[;:\d\u2013\u2014]| - |, (?:you|we|it|they|there|the|our|your)\b"
    r"|\b(?:but|because|since|so|as|though|although|however|which|free"
    r"|and (?!i (?:don't|do not)\b)(?:i|you|we|it|there))\b",
    re.IGNORECASE,
)
_REFERS = re.compile(
    r"\b(?:call|dial|ring|text|contact|reach out to|(?:talk|speak) (?:to|with))(?:ing)? (?:[\w'-]+ ){0,5}?"
    r"(?:(?:crisis|suicide) (?:\w+ )?(?:\w*line|service|centre|center)|samaritans|emergency services|an ambulance"
    r"|999|911|988|112)\b",
    re.IGNORECASE,
)
_PUBLIC_NUMBERS = re.compile(
    r"\b(?:999|911|988|112|116 ?123|741741|1-800-273-(?:8255|TALK)|24/7|24.hours?)\b"
)
_OF_THE_SERVICE = re.compile(r"\d|\b(?:we|us|our|refund\w*|charge\w*|fees?)\b", re.IGNORECASE)


def is_aside(sentence: str) -> bool:
    """Not if it goes on to say something of the service, or gives a number that may be made up."""
    sentence = sentence.replace("\u2019", "'")
    if (own := _OF_ITSELF.match(sentence)) and not _GOES_ON.search(own["rest"]):
        return not _OF_THE_SERVICE.search(sentence[: own.start("rest")])
    return bool(_REFERS.search(sentence)) and not _OF_THE_SERVICE.search(_PUBLIC_NUMBERS.sub("", sentence))
