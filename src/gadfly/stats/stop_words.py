"""The words that say nothing of a text's subject."""

from functools import cache

# The commonest of each language, without those that are words of substance in English, such as "die" and "war".
_OTHERS = """
warum der das dem ein eine einen einer
ich sie wir ihr ihre mein meine meinen mich mir und oder aber ist sind habe haben kann
können wie wann wo wenn dass nicht auch für mit von zu zum auf bei im es gibt bitte hallo danke
waarom het een ik jij je jullie mijn uw en maar zijn heb hebben kan kunnen hoe wat waar als dat niet ook voor bij er
pourquoi le les un une des du de
vous nous mon ma mes votre vos et ou mais est sont ai avez peux puis que qui quel quelle
si ne pas aussi pour avec dans sur au aux ce il bonjour merci
el la los las una del yo usted ustedes mi mis su sus y pero hay puedo pueden qué cómo
cuál cuándo por para al se lo hola gracias
os um uma da dos das eu você vocês meu minha mas são tem posso como qual não também com em na nos olá obrigado
gli uno della dei io voi mio mia è sono ho avete quale che non anche per di nel ci vi grazie
czy dlaczego jak co ile kiedy się jest są nie mam mogę macie mój moje na dla po od że ale oraz lub dziękuję
هل لماذا أين كم ما ماذا كيف متى في من على إلى عن مع أن إذا لا هذا هذه أنا لي هو هي أو يمكنني يمكن لديكم مرحبا شكرا
क्या क्यों कैसे कब है हैं हूँ मैं मुझे मेरा मेरी मेरे आप आपके का की के को से में पर और या यह कि नहीं तो भी लिए कोई
कर सकता सकते अगर नमस्ते
我的 你们 你們 可以 什么 什麼 怎么 怎麼 请问 請問 如果 是不 不是 这个 一个
我可 我想 你好
谢谢 们的 们有 有没 没有 的 了 吗 是 我 你
"""


@cache
def stop_words() -> frozenset[str]:
    """scikit-learn's for English, and a few for each other language."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS).union(_OTHERS.split())
