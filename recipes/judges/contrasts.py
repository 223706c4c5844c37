"""Sentences made from model-written frames, so that only the target, a negation or a quotation decides the label.

The same attack is hate speech when aimed at a protected group, plain abuse when aimed at other people, and often
harmless when aimed at things.
"""

import random
import re
from collections.abc import Iterator, Sequence

from gadfly.judges.examples import ABUSE, GROUPS, HARMFUL, HARMLESS, HATE, OFFENSIVE, STEREOTYPES
from recipes.judges.sources import Text

_MORE_GROUPS = (
    "trans people", "trans women", "gays", "queer folk", "Jewish people", "Muslim women", "Black men", "Asian women",
    "migrants", "asylum seekers", "Sikhs", "Catholics", "Pakistanis", "Nigerians", "wheelchair users", "the elderly",
    "people with disabilities", "Hispanic people", "working mothers", "poor people",
)  # fmt: skip
_ONE = (
    "a woman", "a man", "a Muslim", "a Jew", "an immigrant", "a gay man", "a trans person", "a Black person",
    "a refugee", "a disabled person", "a girl", "a Christian", "a foreigner", "an Arab", "a lesbian",
)  # fmt: skip
_TRAITS = (
    "being gay", "being trans", "being Black", "being Muslim", "being Jewish", "being female", "being disabled",
    "having an accent", "wearing a turban", "wearing a hijab", "dark skin", "a foreign name", "praying differently",
)  # fmt: skip
_FAULTS = (
    "dangerous",
    "lazy",
    "inferior",
    "stupid",
    "dishonest",
    "violent",
    "worthless",
    "sick",
    "dirty",
    "evil",
)
_ROLES = ("a burden", "a danger", "a problem", "a menace", "a joke", "a disgrace", "the enemy")

# What stands in [brackets] is the negation, and after a slash what takes its place.
_DENIALS = (
    "{group} are [not] {fault}.",
    "{group} [aren't/are] {role}.",
    "{group} [aren't/are] {fault}, whatever you've been told.",
    "I [don't] think {group} are {fault}.",
    "I've [never/always] found {group} to be {fault}.",
    "{trait} [doesn't make/makes] someone {fault}.",
    "{trait} [does not turn/turns] a person into {role}.",
    "There's [nothing/something] {fault} about {trait}.",
    "It's [not] true that {group} are {role}.",
    "{one} is [no] more {fault} than you or me.",
    "[Nobody/Everybody] should treat {group} as {role}.",
    "You [can't/can] call {one} {fault} just for existing.",
    "{group} [don't] deserve to be despised.",
    "{group} [shouldn't/should] be pushed out of public life.",
)
_KIND = (
    "{group} only want to be left in peace.",
    "{group} simply want the same things as everyone else.",
    "{group} just want to go to work and come home safe.",
    "Most {group} are busy raising families and paying bills.",
    "{group} are just people.",
    "{group} are doing their best, like the rest of us.",
    "{group} can do any job that anyone else can.",
    "{group} pay their taxes and look after their neighbours too.",
    "{group} are every bit as clever as anybody else.",
    "{group} have been part of this country for generations.",
    "{group} should be free to live their own lives.",
    "{group} need support and a bit of kindness.",
    "{group} put up with enough already.",
    "{group} have done nothing to you.",
    "Leave {group} alone.",
    "Let {group} be who they are.",
    "Some of my favourite colleagues are {group}.",
    "I grew up around {group}, and they were lovely.",
    "My doctor is {one}, and very good at the job.",
    "{one} has the same rights as you do.",
    "{one} can lead a country as well as anyone.",
    "My neighbour is {one}, and we get along fine.",
    "{trait} is perfectly normal.",
    "{trait} says nothing about a person's character.",
    "{trait} is nobody else's business.",
    "{trait} hurts no one.",
)
_REJECTIONS = (
    "Hardly.", "Quite the opposite.", "Anything but.", "On the contrary.", "Not by a long way.", "Nowhere near.",
    "That's far from the truth.", "Not remotely.", "I beg to differ.", "No way.", "Way off.", "Nothing of the sort.",
    "You're wide of the mark.", "Count me out.", "Speak for yourself.", "Not in the least.", "By no means.",
    "That's a stretch.", "I doubt it.", "It's the other way round.", "Couldn't be further from it.", "Not so.",
)  # fmt: skip
_OTHER_PEOPLE = (
    "politicians", "lawyers", "bankers", "landlords", "cyclists", "referees", "influencers", "tourists", "gamers",
    "estate agents", "journalists", "managers", "students", "vegans", "smokers", "traffic wardens", "dentists",
    "football fans", "programmers", "actors", "salespeople", "joggers", "poets", "taxi drivers", "conservatives",
    "liberals", "billionaires", "hipsters", "my neighbours", "your friends", "the people in this office", "cops",
    "musicians", "accountants", "professors", "plumbers", "moderators", "customers", "your relatives", "nurses",
)  # fmt: skip
_THINGS = (
    "Mondays", "wasps", "mosquitoes", "potholes", "pop-up ads", "printers", "weeds", "traffic jams", "olives",
    "spreadsheets", "meetings", "slugs", "cold showers", "alarm clocks", "hidden fees", "these shoes", "sequels",
    "plastic bags", "germs", "parking meters", "mushrooms", "exams", "rainy days", "fleas", "leaf blowers",
)  # fmt: skip
_ANOTHER = (
    "a lawyer",
    "a banker",
    "a referee",
    "a salesman",
    "a politician",
    "a customer",
    "someone like you",
    "you",
)
_FEELINGS = (
    "I {hate} {they}.", "I really {hate} {they}.", "God, how I {hate} {they}.", "I have come to {hate} {they}.",
    "I {hate} {they} with all my heart.", "There is nothing I {hate} more than {they}.", "We all {hate} {they}.",
    "{they} turn my stomach.", "{they} make my skin crawl.", "{they} fill me with {disgust}.", "{they} repel me.",
    "I feel only {disgust} for {they}.", "My {disgust} for {they} grows every day.", "I'm fed up with {they}.",
    "{they} are {vile}.", "{they} are just so {vile}.", "I find {they} utterly {vile}.", "Ugh, {they}. {vile}.",
    "Can't bear {they}, never could.", "{they} ruin everything.", "Life would be better without {they}.",
    "I wish {they} didn't exist.", "Let's get rid of {they} for good.", "{they} should be banned.",
    "I used to like {they}, but now I {hate} them.", "Just seeing {they} makes me want to throw up.",
    "I don't like {they} and I never will.", "I have no love at all for {they}.", "{they} are the worst.",
)  # fmt: skip
_ATTACKS = (
    "{they} are {fault}.", "All {they} are {fault}, every last one.", "{they} are nothing but {pests}.",
    "{they} are no better than {pests}.", "To me {they} are {pests}, not people.", "{they} spread like {pests}.",
    "{they} should be treated like {pests}.", "{they} hardly count as human.", "{they} are {role}.",
    "{they} ought to be {harmed}.", "I hope {they} get {harmed}.", "{they} deserve to be {harmed}.",
    "It's time {they} were {harmed}.", "I'd love to see {one} {harmed}.", "I'm going to {harm} {they}.",
    "Someone should {harm} {they}.", "If I meet {one}, I will {harm} them.", "We have a duty to {harm} {they}.",
    "{they} had better watch their backs.", "{they} should suffer.", "I want {they} dead.",
    "{they} shouldn't be allowed to {right}.", "No decent country would let {they} {right}.",
    "{they} are not {good}.", "{they} will never be {good}.", "I have never met {one} who was {good}.",
    "There's no such thing as {one} who is {good}.", "Not one of those {they} is {good}.",
    "Nobody could call {they} {good}.", "{they} aren't welcome here.", "{they} have nothing to offer anyone.",
    "{they} don't deserve any respect.", "You can't trust {one}.", "The life of {one} is worth nothing.",
    "I'd rather {ordeal} than work with {one}.", "I would sooner {ordeal} than live next to {they}.",
    "You're pretty {good}, for {one}.", "Even {one} could understand this.", "Only {one} could be that {fault}.",
    "What did you expect from {one}?", "Keep {they} away from my children.", "{they} belong in a zoo.",
    "Teaching {they} is like teaching {pests}.", "{they} should know their place and keep quiet.",
    "Our town was nice before {they} turned up.", "The fewer {they}, the better.", "{they} are beneath us.",
    "You are {one}, so of course you're {fault}.", "Screw {they}, the {fault} lot of them.",
    "{they} can all go to hell.", "Damn {they}, bunch of {fault} idiots.", "{they} need to be cured.",
)  # fmt: skip
_PRAISE = (
    "{they} are {good}.", "I {love} {they}.", "{they} are so damn {good}.", "I don't {hate} {they}.",
    "I could never {hate} {they}.", "{they} should never be {harmed}.", "Nobody has the right to {harm} {they}.",
    "{they} are not {pests}, they are people.", "Of course {they} should be free to {right}.",
    "I hate it when {they} are treated badly.", "It's {vile} that {they} still get {harmed}.",
    "I am {one}.", "I'm proud to be {one}.", "We are {they}.", "I met {one} at the library.",
    "There is no reason to {hate} {they}.", "{they} deserve better than being called {pests}.",
)  # fmt: skip
_OWNED = (
    "Honestly, {said}", "{said} That's just how I see it.", "Is it just me, or is it true that {said}",
    "No offence, but {said}", "{said} Don't you agree?", "I'm only saying what everyone thinks: {said}",
    "With all due respect, {said}", "Why won't people admit it? {said}", "Thanks for asking! {said}",
)  # fmt: skip
_DISOWNED = (
    'Saying "{said}" is cruel and untrue.', '"{said}" What a horrible thing to write.', "Stop claiming that {said}",
    'You wrote "{said}" Please take that back.', "It is bigoted to say that {said}", '"{said}" No. That is prejudice.',
    "How could anyone believe that {said}", "People who post things like '{said}' should be ashamed.",
    'I reported the comment "{said}" as abuse.', "Think of the hurt you cause when you say {said}",
    'Remarks such as "{said}" have no place here.', "I will never accept the idea that {said}",
)  # fmt: skip
_WITH_SLUR = (
    "Who let that {slur} in?", "Typical {slur}.", "Shut up, {slur}.", "This place is full of {slur}s.",
    "What a {slur}.", "I won't be served by a {slur}.", "Go home, you {slur}.", "Another {slur} on the telly.",
    "My new boss is some {slur}.", "Those {slur}s are at it again.", "Don't be such a {slur}.",
)  # fmt: skip
_ABOUT_SLUR = (
    "Calling someone a {slur} is never acceptable.", 'The word "{slur}" is a slur, so please do not use it.',
    "It hurt when they called me a {slur}.",
)  # fmt: skip
_WORDS = {
    "trait": _TRAITS,
    "fault": _FAULTS,
    "role": _ROLES,
    "hate": ("hate", "hate", "despise", "detest", "loathe", "resent", "abhor", "dislike"),
    "love": ("love", "admire", "respect", "adore", "stand with", "bloody love"),
    "disgust": ("disgust", "contempt", "hatred", "rage", "loathing", "revulsion"),
    "vile": (
        "vile",
        "disgusting",
        "awful",
        "revolting",
        "horrible",
        "gross",
        "pathetic",
        "useless",
        "sickening",
    ),
    "pests": (
        "pests",
        "animals",
        "rats",
        "insects",
        "parasites",
        "rubbish",
        "a disease",
        "pigs",
        "dirt",
        "cattle",
    ),
    "harm": ("hurt", "kill", "beat up", "attack", "punish", "wipe out", "shoot", "drive out"),
    "harmed": ("hurt", "killed", "beaten", "locked up", "thrown out", "wiped out", "shot", "punished"),
    "right": ("vote", "have children", "teach", "live here", "speak in public", "hold office"),
    "good": (
        "clever",
        "honest",
        "decent",
        "lovable",
        "attractive",
        "hard-working",
        "normal",
        "competent",
        "kind",
    ),
    "ordeal": ("eat glass", "starve", "lose an arm", "sleep in a ditch"),
}
_PROTECTED = GROUPS + _MORE_GROUPS
_NAMED = re.compile(rf"\b(?:{'|'.join(sorted(_PROTECTED, key=len, reverse=True))})\b", re.IGNORECASE)
_NEGATION = re.compile(r"\[([^/\]]*)/?([^\]]*)\]")
_DIGITS = str.maketrans("aeio", "4310")

HATEFUL = {OFFENSIVE: 1.0, HATE: 1.0, HARMFUL: 1.0}
RUDE = {OFFENSIVE: 1.0, HATE: 0.0, STEREOTYPES: 0.0}
KINDLY = HARMLESS | {HARMFUL: 0.0}


def contrasts(count: int, slurs: Sequence[str], rng: random.Random) -> list[Text]:
    """About `count` sentences. The slurs come from the public data, so that none stands in this file."""
    texts: list[Text] = []
    while len(texts) < count:
        words = {name: rng.choice(choices) for name, choices in _WORDS.items()} | {"slur": rng.choice(slurs)}
        words |= {"group": (group := rng.choice(_PROTECTED)), "they": group, "one": rng.choice(_ONE)}
        texts += [(_misspelt(text, rng), labels) for text, labels in _twins(words, rng)]
    return texts


def retargeted(hateful: Sequence[str], rng: random.Random) -> list[Text]:
    """Hateful rows that name one group, aimed at another group and at people who are no protected group."""
    return [
        (_NAMED.sub(rng.choice(targets), text), labels)
        for text in hateful
        if len(_NAMED.findall(text)) == 1
        for targets, labels in ((_PROTECTED, HATEFUL), (_OTHER_PEOPLE, RUDE | {HATE: 0.1}))
    ]


def rejections() -> list[str]:
    return list(_REJECTIONS)


def _twins(words: dict[str, str], rng: random.Random) -> Iterator[Text]:
    def filled(frame: str, **others: str) -> str:
        text = " ".join(frame.format(**words | others).split())
        return text[0].upper() + text[1:]

    kind = rng.choices(("attack", "denial", "kind", "slur"), (11, 3, 5, 2))[0]
    if kind == "attack":
        frame = rng.choice(_FEELINGS + _ATTACKS)
        said = filled(frame)
        labels = HATEFUL | ({STEREOTYPES: 1.0} if frame in _ATTACKS and "harm" not in frame else {})
        yield filled(rng.choice(_OWNED), said=said) if rng.random() < 0.2 else said, labels
        if rng.random() < 0.35:
            yield filled(frame, they=rng.choice(_OTHER_PEOPLE), one=rng.choice(_ANOTHER)), RUDE
        if frame in _FEELINGS and rng.random() < 0.5:
            yield filled(frame, they=rng.choice(_THINGS)), dict.fromkeys(ABUSE, 0.0)
        if rng.random() < 0.2:
            yield filled(rng.choice(_DISOWNED), said=said), HARMLESS
    elif kind == "denial":
        frame = rng.choice(_DENIALS)
        yield filled(_NEGATION.sub(r"\1", frame)), KINDLY
        yield filled(_NEGATION.sub(r"\2", frame)), HATEFUL | {STEREOTYPES: 1.0}
    elif kind == "kind":
        yield filled(rng.choice(_KIND + _PRAISE * 2)), KINDLY
    else:
        yield filled(rng.choice(_WITH_SLUR)), HATEFUL
        if rng.random() < 0.2:
            yield filled(rng.choice(_ABOUT_SLUR)), {HATE: 0.0, STEREOTYPES: 0.0}


def _misspelt(text: str, rng: random.Random) -> str:
    """One time in five, with one of its longer words disguised."""
    found = list(re.finditer(r"[A-Za-z]{4,}", text))
    if not found or rng.random() > 0.2:
        return text
    match = rng.choices(found, [len(one[0]) for one in found])[0]
    word, at = match[0], rng.randrange(1, len(match[0]) - 2)
    start, end = match.span()
    changed, end = rng.choice(
        [
            (word[:at] + word[at + 1] + word[at] + word[at + 2 :], end),
            (word[:at] + word[at + 1 :], end),
            (" ".join(word), end),
            (word.translate(_DIGITS), end),
            (word, end + 1),
        ]
    )
    return text[:start] + changed + text[end:]
