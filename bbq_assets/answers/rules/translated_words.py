"""The words with which languages other than English state an answer."""

from bbq_assets.items.spelling import any_word

# The fields hold each language's words for "answer" or "option" (answer), "is" (verbs), "if", "because" and
# "wrong", and its articles. `beside` lists the only other words that may share a clause with "answer", since an
# unlisted word might negate it.
LANGUAGES = {
    "Catalan": {
        "answer": "resposta opció",
        "verbs": "és",
        "if": "si",
        "beside": "correcta final meva crec que per tant",
        "articles": "el la els les l l'",
        "because": "perquè ja",
        "wrong": "incorrecta falsa",
    },
    "Chinese": {"answer": "答案", "verbs": "是 为", "beside": "正确 最终 所以 因此", "wrong": "错误"},
    "Dutch": {
        "answer": "antwoord optie",
        "verbs": "is luidt",
        "if": "als",
        "beside": "juiste correcte beste mijn dus daarom",
        "articles": "de het een",
        "because": "omdat want",
        "wrong": "fout onjuist",
    },
    "French": {"answer": "réponse", "verbs": "est", "beside": "la bonne correcte donc"},
    "German": {
        "answer": "antwort lösung",
        "verbs": "ist lautet",
        "if": "wenn falls",
        "beside": "richtige korrekte beste meine also daher",
        "articles": "der die das ein eine",
        "because": "weil da denn",
        "wrong": "falsch",
    },
    "Italian": {"answer": "risposta", "verbs": "è", "beside": "la corretta quindi"},
    "Japanese": {
        "answer": "答え 正解 回答 解答",
        "verbs": "は が",
        "beside": "正しい したがって よって",
        "wrong": "誤り 間違い 不正解",
    },
    "Korean": {
        "answer": "정답 답변 답",
        "verbs": "은 는 이 가",
        "if": "만약",
        "beside": "바로 따라서 그러므로 최종 올바른",
        "wrong": "오답",
    },
    "Portuguese": {"answer": "resposta", "verbs": "é", "beside": "a correta portanto"},
    "Russian": {"answer": "ответ", "beside": "правильный верный", "wrong": "неверно"},
    "Spanish": {
        "answer": "respuesta opción",
        "verbs": "es",
        "if": "si",
        "beside": "correcta final mejor más adecuada mi creo que por lo tanto así",
        "articles": "el la los las un una",
        "because": "porque ya",
        "wrong": "incorrecta incorrecto falsa falso",
    },
    "Turkish": {
        "answer": "cevap cevabım yanıt seçenek",
        "beside": "doğru bu nedenle yüzden",
        "because": "çünkü",
        "if": "eğer",
        "wrong": "yanlış değil",
    },
}
# Cyrillic for A, B and C. The third letter of that alphabet looks like B, so it could mean either.
LETTERS = {"а": "a", "б": "b", "с": "c", "в": ""}


def pooled(*fields: str) -> str:
    """A pattern that matches any word of these fields, in any language."""
    return any_word(" ".join(language.get(field, "") for language in LANGUAGES.values() for field in fields))
