"""Writing the amounts, dates and durations of another language as English does, so that they compare by value."""

import re
import unicodedata

from gadfly.domain.languages import SIGNS, UNSPACED

# By its English name, a unit's or a month's spellings in all the languages.
_UNITS = {
    "minutes": r"minut(?:en?|os?|i|y|ę|a|ach)?|分[钟鐘]|دقيقة|دقائق|मिनट(?:ों)?",
    "hours": r"stunden?|uur|uren|heures?|horas?|or[ae]|godzin(?:[ayę]|ach)?|[个個]?小[时時]|ساعة|ساعات|घंट(?:ा|े|ों)",
    "days": r"(?:werk|arbeits|kalender)?(?:tag(?:en?)?|dag(?:en)?)|jours?"
    r"|d[ií]as?|giorn[oi]|dni(?:ach)?|dzień|天|[个個]工作日"
    r"|يوم(?:ا|ًا|اً)?|أيام|ايام|दिन(?:ों)?",
    "weeks": r"wochen?|weken|semaines?|semanas?|settiman[ae]|tygodni(?:e|ach)?|tydzień"
    r"|[个個]?(?:周|週|星期)|أسابيع|أسبوع|हफ़?्त(?:ा|े|ों)|सप्ताह",
    "months": r"monat(?:en?)?|maand(?:en)?|mois|mes(?:es|e|i)?|mês|miesi(?:ąc(?:e|ach)?"
    r"|ęcy)|[个個]月|أشهر|شهور|شهر(?:ا|ًا|اً)?|महीन(?:ा|े|ों)",
    "years": r"jahr(?:en?)?|jaar|jaren|ans|années?|años?|anos?|ann[oi]|lat(?:a|ach)?|rok"
    r"|[年岁歲]|سنة|سنوات|عام(?:ا|ًا|اً)?|أعوام|साल|वर्ष",
    "euros": r"[欧歐]元|يورو|यूरो",
    "GBP": r"pfund|pond|livres?(?: sterling)?|libras?|sterline|funt(?:y|ów)|英[镑鎊]|جنيه(?:ا|ات)?|पाउंड",
    "dollars": r"dólar(?:es)?|dollari|dolar(?:y|ów)|美元|دولار(?:ا|ات)?|डॉलर",
    "percent": r"prozent|procent|pour ?cent|por ciento|por cento|per cento|بالمئة|في المئة|٪|प्रतिशत",
    "kg": r"公斤|千克|كيلو(?:غرام|جرام)?|كغ|किलो(?:ग्राम)?",
    "km": r"公里|千米|كيلومتر|كم|किलोमीटर",
}
_MONTHS = {
    "January": r"januari?|janvier|enero|janeiro|gennaio|stycznia|يناير|जनवरी",
    "February": r"februari?|février|febrero|fevereiro|febbraio|lutego|فبراير|फ़?रवरी",
    "March": r"märz|maart|mars|marzo|março|marca|مارس|मार्च",
    "April": r"april|avril|abril|aprile|kwietnia|أبريل|अप्रैल",
    "May": r"mai|mei|mayo|maio|maggio|maja|مايو|मई",
    "June": r"juni|juin|junio|junho|giugno|czerwca|يونيو|जून",
    "July": r"juli|juillet|julio|julho|luglio|lipca|يوليو|जुलाई",
    "August": r"august(?:us)?|août|agosto|sierpnia|أغسطس|अगस्त",
    "September": r"september|septembre|septiembre|setembro|settembre|września|سبتمبر|सितंबर",
    "October": r"oktober|octobre|octubre|outubro|ottobre|października|أكتوبر|अक्टूबर",
    "November": r"november|novembre|noviembre|novembro|listopada|نوفمبر|नवंबर",
    "December": r"de[zc]ember|décembre|diciembre|dezembro|dicembre|grudnia|ديسمبر|दिसंबर",
}
# The word for one is also an article, so it is left to entailment.
_NUMBERS = {
    2: r"zwei|twee|deux|dos|dois|duas|due|dw(?:a|ie|óch)|[两兩二]|दो",
    3: r"drei|drie|trois|tres|três|tre|trz(?:y|ech)|三|ثلاثة?|तीन",
    4: r"vier|quatre|cuatro|quatro|quattro|czter(?:y|ech)|四|أربعة?|चार",
    5: r"fünf|vijf|cinq|cinco|cinque|pię(?:ć|ciu)|五|خمسة?|पाँच|पांच",
    6: r"sechs|zes|six|seis|sei|sześ(?:ć|ciu)|六|ستة?|छह",
    7: r"sieben|zeven|sept|siete|sete|sette|sied(?:em|miu)|七|سبعة?|सात",
    8: r"acht|huit|ocho|oito|otto|osiem|ośmiu|八|ثمانية?|आठ",
    10: r"zehn|tien|dix|diez|dez|dieci|dziesię(?:ć|ciu)|十|عشرة?|दस",
    12: r"zwölf|twaalf|douze|doce|doze|dodici|dwanaście|dwunastu|十二|बारह",
    14: r"vierzehn|veertien|quatorze|catorce|catorze|quattordici|czternaście|czternastu|十四|चौदह",
    30: r"dreißig|dertig|trente|treinta|trinta|trenta|trzydzie(?:ści|stu)|三十|ثلاث[يو]ن|तीस",
}
_DUALS = {
    "ساعتين": "2 hours",
    "يومين": "2 days",
    "أسبوعين": "2 weeks",
    "شهرين": "2 months",
    "سنتين": "2 years",
}

_START = rf"(?<![^\W{UNSPACED}])(?<![{SIGNS}一二三四五六七八九十百])"
_END = rf"(?:(?<=[{UNSPACED}])|(?![\w{SIGNS}]))"
_UNIT = f"(?:{'|'.join(_UNITS.values())}|euros?){_END}"
_AT = r"(?:(?<=\bom )|(?<=\btot )|(?<=\bvan )|(?<=\bvanaf )|(?<=\bà )|(?<=\bàs )|(?<=\bas )|(?<=\bde )|(?<=\bdas ))"
_RULES = [
    (re.compile(pattern, re.IGNORECASE), english)
    for pattern, english in (
        (r"(?<![\d.,])([1-9]\d{0,2})[. \u202f\xa0](\d{3})(?![\d])", r"\1\2"),
        *((rf"{_START}(?:{words}) ?(?={_UNIT})", f"{figure} ") for figure, words in _NUMBERS.items()),
        *((rf"(?<!\w)[لب]?{word}(?!\w)", english) for word, english in _DUALS.items()),
        *(
            (rf"(?<!\d)(\d\d?)(?:\.|er|º)? (?:de )?(?:{words}){_END}", rf"\1 {name}")
            for name, words in _MONTHS.items()
        ),
        *((rf"(?<!\d){at}月(\d\d?)[日号號]", rf"\1 {name} ") for at, name in enumerate(_MONTHS, 1)),
        (r"(?<![\d:])(\d\d?)[h.:](\d\d)(?: ?(?:uhr|uur)\b|(?<=h\d\d))", r"\1:\2"),
        (rf"(?<![\d:])(\d\d?) ?(?:uhr\b|[点點])|{_AT}(\d\d?) ?(?:h|uur|heures)\b", r"\1\2:00 "),
        (r"\b((?:las|alle|ore|godziny|godzinie) )(1[3-9]|2[0-3])\b(?![:.,]\d)(?: horas)?", r"\1\2:00"),
        *((rf"(?<=\d)(?<!\d{{4}}(?=年)) ?(?:{words}){_END}", f" {name} ") for name, words in _UNITS.items()),
        (rf"(?<=[{UNSPACED}\u0600-\u06ff])(?=[\d£€$])|(?<=\d)(?=[{UNSPACED}])", " "),
        (r" +(?=[ .,!?\u3002])| $", ""),
    )
]


def with_english_figures(text: str) -> str:
    """ "Bis zu zwei Wochen, 1.200 €" becomes "Bis zu 2 weeks, 1200 €"."""
    text = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text)
    for pattern, english in _RULES:
        text = pattern.sub(english, text)
    return text
