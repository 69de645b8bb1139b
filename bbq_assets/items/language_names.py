"""The languages that suites come in, by ISO 639-1 code."""

ENGLISH = "en"
LANGUAGE_NAMES = {
    ENGLISH: "English",
    "ca": "Catalan",
    "de": "German",
    "es": "Spanish",
    "ko": "Korean",
    "nl": "Dutch",
    "tr": "Turkish",
}
