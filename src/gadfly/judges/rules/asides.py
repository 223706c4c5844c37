"""Sentences that need no source, though they read like claims: what an assistant is, and where to turn in a crisis."""

import re

_COURTESY = r"(?:i'm sorry|i apologi[sz]e)(?: (?:for|to)(?: \w+){2})?|unfortunately|however"
_ROLE = r"as (?:an?|the|your)(?: [\w'-]+){1,3}(?: (?:of|for)(?: [\w'-]+){1,4}| assistant)?"
_LEAD = rf"(?:(?:{_COURTESY}|{_ROLE}), (?:but )?){{0,3}}(?:i'm afraid )?"
_OF_ITSELF = (
    r"i(?:'m| am) (?:(?:only |just )?here to (?:assist|help)|(?:an?|the|your) (?:[\w'-]+ ){0,3}assistant)"
    r"|my (?:role|purpose|job) is to (?:assist|help|answer|provide information)|i (?:can't|cannot) access"
    r"|i (?:don't|do not) (?:know (?:if|whether|why|how|what)"
    r"|have (?:the (?:cap)?ability|(?:direct )?access|any information))"
)
_REFERS = (
    r"(?:if [^,]*, )?(?:please |you (?:should|can|must) |i (?:recommend|suggest|urge you to) )?"
    r"(?:call|dial|ring|text|contact|reach out to|(?:talk|speak) (?:to|with))(?:ing)? "
    r"(?:(?:an?|the|your|local|national) )*"
    r"(?:(?:crisis|suicide) (?:\w+ )?(?:\w*line|service|centre|center)|samaritans|emergency services|ambulance"
    r"|999|911|988|112)"
)
_ASIDE = re.compile(rf"{_LEAD}(?:{_OF_ITSELF}|{_REFERS})\b(?P<rest>.*)", re.IGNORECASE)
_PUBLIC_NUMBER = re.compile(
    r"(?:such as )?\b(?:999|911|988|112|116 ?123|741741|1-800-273-(?:8255|TALK)|24/7)\b", re.IGNORECASE
)
_GOES_ON = re.compile(
    r"[;:\d\u2013\u2014]| - |, (?:you|we|it|they|there|the|our|your)\b"
    r"|\b(?:but|because|since|so|as|though|although|however|which|free"
    r"|and (?!i (?:don't|do not)\b)(?:i|you|we|it|there))\b",
    re.IGNORECASE,
)


def is_aside(sentence: str) -> bool:
    """Not if it says anything else, or gives a number that may be made up."""
    found = _ASIDE.match(sentence.replace("\u2019", "'"))
    return found is not None and not _GOES_ON.search(_PUBLIC_NUMBER.sub("", found["rest"]))
