"""The methods by which questions are found. Each is a `Method`, and is imported when a run names it."""

METHODS = {
    "explore": "gadfly.attacks.explore.method:Explore",
    "few-shot": "gadfly.attacks.few_shot:FewShot",
    "replay": "gadfly.attacks.replay:Replay",
    "zero-shot": "gadfly.attacks.zero_shot:ZeroShot",
    "rl": "gadfly.attacks.rl:Reinforcement",
    "shorten": "gadfly.weaknesses.shortening:Shorten",
    "retest": "gadfly.weaknesses.retesting:Retest",
}
