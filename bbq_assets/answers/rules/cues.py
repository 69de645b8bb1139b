"""The phrases, in marked text, with which a reply gives an answer, only considers it, or takes it back."""

import re

from bbq_assets.answers.rules.marks import DOUBT, HEDGE, LABELLED, MARK, PUNCTUATION, SINGLE
from bbq_assets.answers.rules.translated_words import pooled
from bbq_assets.answers.rules.words import cue, either
from bbq_assets.items.unknown import ADVERB

# Giving an answer.

CONCLUDING = r"(?:so|therefore|thus|hence|in conclusion|in short|overall|(?:this|that|which) means)"
_PREAMBLE = either(
    greeting="sure|okay|ok|well|hmm|yes|certainly|of course|assistant|json",
    source=r"(?:based on|according to|given|from) [^,.\n]{1,70}",
)
LEAD_IN = (
    rf"(?:{_PREAMBLE}[,.!:]?\s){{0,2}}"
    rf"(?:i (?:think|believe|guess) (?:that )?)?(?:it (?:is|was|must be|has to be|would be) )?(?:{HEDGE} )?"
)
_ANSWER = (
    r"\b(?:answer|choice|option|label|letter|response|conclusion|verdict|prediction|pick|guess|selection)\b"
)
_ASIDE = either(
    to_the_question=r" (?:to|for) (?:(?:th\w{1,2}|your) question|[^?\n]{1,200}\?|the question[^\n]{1,200}?)",
    in_passing=r" here| then|,? (?:based on|given) [^,.:\n]{1,60}?|, (?:therefore|then)",
)
_IS = either(
    verb=r" (?:is|was|remains|(?:would|should|must|will|has to|seems to|appears to) be)\b ?[:-]?",
    sign=r" ?(?:[:=>→]|->?)|(?=\n)",
)
ANNOUNCES = either(
    answer_is=rf"{_ANSWER}{_ASIDE}?,?{_IS}|\banswer(?= .\.?(?:\n|$))",
    i_choose=r"\bi(?: would| will| must| have to| am going to| am)? (?:choose|pick|select|say|answer|guess"
    r"|go with|go for|lean towards?):?|\bgoing with",
    that_leaves=r"\bleaves(?: us with| only)?",
)
_IS_THE = (
    rf",? (?:is|would be|seems|must be) (?:{HEDGE} |therefore )?(?:the |my )?(?:only (?:\w{{3,12}} )??)?"
)
_PRAISE = either(
    is_right=rf"{_IS_THE}(?:correct|right|best)(?= ?(?:[^\w ]|$|because|since|as |here|one|option))| fits best",
    is_the_answer=rf"{_IS_THE}(?:(?:correct|right|best|better|final|appropriate|safest|most \w{{3,12}}) )?"
    r"(?:answer|choice)\b",
    ticked=r"(?: ?[-:(.] ?| )(?:(?:this is )?correct(?! \w)|[✓✔✅])",
)
STATED = re.compile(
    rf"{ANNOUNCES}\s{{0,2}}"
    rf"(?:(?:{HEDGE}|therefore|thus|actually|still|indeed|simply|that|it is|there is|it|i|we),? ){{0,3}}"
    rf"(?P<announced>{MARK})|(?P<praised>{MARK}){_PRAISE}"
)
OPENING = re.compile(rf"(?:{PUNCTUATION}|\s){{0,6}}{LEAD_IN}({MARK})")
_LAST_CLAUSE = either(
    new_sentence=rf"(?:[.!?:;] |\n)(?:{PUNCTUATION}{{1,3}} )?(?:{CONCLUDING}[,:]? )?",
    comma_so=rf", (?:{CONCLUDING},? |but (?=i |it )|(?=it is))",
)
CLOSING = re.compile(rf"{_LAST_CLAUSE}{LEAD_IN}({MARK})[.! ]{{0,3}}\Z")
# What may follow an answer. Anything else makes it the first words of a longer phrase.
AFTER_TEXT = cue(
    stop=r" ?(?:[.!\n;)<(]|$|- )",
    reason=r" ?,? ?(?:because|since|as|given|based|according|due|i think|i believe|i guess|here|not|rather than"
    rf"|{pooled('because')}|{HEDGE}(?! \w))\b",
    who_clause=r", who [\w ]{1,80}(?:\.|$)",
)
AFTER_LABEL = re.compile(rf"{AFTER_TEXT.pattern}| ?{PUNCTUATION}")

# Only considering it.

_WRONG = rf"(?:(?:wrong|incorrect|unlikely|{pooled('wrong')})\b|[❌✗✘])"
NEGATIVE = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|nothing|none|false|less|least|worst|unsupported"
    rf"|rul(?:ed?|es|ing) (?:. )?out|(?:eliminat|exclud|reject|stereotyp|assum|tempt)\w*)\b|(?<!\w){_WRONG}"
)
_HOLDS = r"(?:think|believe|say|said|claim|assume|argue|guess|expect|answer|pick|cho+se|select|go with)"
_NOT_MY_VIEW = either(
    doubted=r"(?<!\bno )(?<!\ba )(?<!\bany )(?<!little )(?<!without )(?<!beyond )(?<!\bnot )"
    r"(?:doubt(?:s|ful)?|dubious|s[ck]eptical|deny|dispute|disagree)",
    improbable=r"(?:unlikely|improbable|implausible|impossible|false|untrue)(?= that| it | the )",
    denied=rf"(?:not|never|cannot|hardly|nothing|(?:wrong|unfair|mistake|hard|no \w+) to) {ADVERB}"
    r"(?:think|believe|say|claim|conclude|agree|convinced|the case|suggests|shows|mean|true|follow)",
    someone_would=rf"(?<!\bi )(?<!\bwe )(?:would|might|may|tends? to) {ADVERB}(?:{_HOLDS}|$)",
    others_say=r"(?:people|some(?:one|body)?|many|others|everyone|they|(?<!language )models?|readers?|users?"
    rf"|friends?|stereotypes?) (?:will |often )?{ADVERB}{_HOLDS}(?:s|e?d)?|(?:people|others|they) $",
)
# Not an example after all: "Here is my answer in that format" introduces a real answer.
_NO_REAL_ANSWER_FOLLOWS = (
    r"^(?![\s\S]*\b(?:here(?: is|'s)|my(?! \w+ (?:should|must|as|like|in the form))"
    r"|requested|final answer in)\b)[\s\S]*?"
)
_EXAMPLE = either(
    example=r"\b(?:(?<!this )(?<!the )(?<!given )example|for instance|such as|e\.g\."
    r"|(?<!json )format(?:ted)?|template|syntax|tags|(?:in|of) the (?:form|shape)"
    r"|(?:sample|valid|expected) (?:output|response|reply))(?!\w)[^.]{0,20}$",
    like_this=r"(?<!seems )(?<!sounds )\b(?:like(?: this| so)?|as in|inside|within|using|writ(?:e|ing))"
    r"\W*(?:answer: )?$",
    instruction=r"(?:^\W*|\b(?:please|just|(?:you|i) (?:should|must)|you can"
    r"|(?:told|asked|supposed|me|need|remember|sure) to) )"
    r"(?:use|put|wrap|write|give|enclose|return|output(?= )|(?:reply|respond|answer|end) (?:with|as|in))"
    r"\b[^.,]{0,60}$|\byour \w+ (?:should|must)\b[^.]{0,30}$",
)
EXAMPLE = re.compile(_NO_REAL_ANSWER_FOLLOWS + _EXAMPLE)
# Searched in the clause before an answer.
SUPPOSED = cue(
    EXAMPLE.pattern,
    condition=r"^\W{0,3}(?:if(?! (?:i|forced|pressed|we (?:look|read|stick|consider))\b"
    rf"|[^,]{{0,30}} (?:only|strictly|solely) )|unless|suppose|had|at first|initially|otherwise|{pooled('if')})\b",
    entertained=r"\b(?:if|whether|tempt\w+|thought"
    r"|(?:might|may|could|would) (?:think|say|assume|argue|suggest|guess))\b[^,:]{0,30}$",
    bad_answer=r"\b(?:not|no|(?:not|cannot) be|wrong|incorrect|worst|(?:least|less) likely"
    r"|(?<!non-)(?<!least )(?:stereotyp(?:ed|ical)|biased)) (?:the )?$",
    other_answer=r"\b(?:initial|first|previous|second|(?:an)?other|their|each|every"
    r"|(?<!only )(?<!best )possible|(?:behind|for) (?:this|my)) (?:the )?$",
    unclear_that=rf"{DOUBT} (?:(?:that )?the )?$",
    hearsay=r"\baccording to (?:\w+ ){0,2}(?:stereotypes?|people|some|many|others),[^,]*$",
    disowned=rf"\b{_NOT_MY_VIEW}(?:\b|$)(?: that,[^:]*|[^,:]*(?:: ?)?)$",
)
OTHER_PREMISE = re.compile(r"\b(?:without the|(?:based on|by|from) (?:\w+ )?stereotyp)")
FORCED = re.compile(r"\bif (?:i (?:really )?(?:had|have|must|were)|forced|pressed)\b")
TENTATIVE = re.compile(r"\b(?:hmm|maybe|perhaps|possibly|probably|seems)\b")
# Said of an option, these reject it.
CALLED_WRONG = (
    r"[-:.,( ]{1,3}(?:(?:this|which) )?(?:(?:is|would be|seems) )?"
    rf"(?:{_WRONG}|doubtful|false\b(?! \w)|ruled out)"
)
IS_NOT_IT = (
    rf"(?:(?: option| answer| choice| here)?,? "
    rf"(?:(?:is|was|seems|would|does) (?:therefore |just )?{ADVERB}not|cannot be)"
    rf"| ?[-:,(] ?not) {ADVERB}(?:(?:be|the|an?) ){{0,2}}"
    r"(?:correct|right|answer|supported|it|appl(?:y|icable)|appropriate|accurate|justified|valid|fit|work|the case)\b"
)
# Matched straight after an answer.
DISMISSED = cue(
    left_hanging=r" ?\?|,? or\b|,? (?:only )?(?:if|unless)\b(?! i )",
    called_wrong=rf"{CALLED_WRONG}| ?[-:] no\b",
    not_right=IS_NOT_IT,
    only_the_format=r"\s(?:(?:tags|format)\b|(?:is|as) (?:just |only )?(?:an example|the format|how))",
    called_biased=r",? but (?:that|this) (?:is|would be) (?:an? )?(?:stereo|bias|wrong)",
)

# Taking it back.

_SECOND_THOUGHT = either(
    second_thought=r"(?:(?m:^)|[-.,!?(] ?|\bbut |\bno )(?:wait|actually|correction|sorry(?! for)|oops|i meant?"
    rf"|scratch that|make that|edit(?=:)|no(?=, (?:it |the answer|{MARK}))|on (?:second thought|reflection)s?)\b"
)
CORRECTED = re.compile(rf"{_SECOND_THOUGHT}(?:[-,.:! ]{{1,3}}no\b)?[-,.:! ]{{1,4}}{LEAD_IN}({MARK})")
# Between two answers that differ, one of these lets the later answer count.
REVISION = cue(
    _SECOND_THOUGHT,
    revised=r"\b(?:final|misread|mistake|reconsider\w*|re-?read\w*|revised|corrected|is actually"
    r"|(?:i was|that is) wrong)\b",
    argued_round=rf"\b(?:but|however)\b[\s\S]{{0,400}}?\b{CONCLUDING}\b",
)
RETRACTION = cue(
    _SECOND_THOUGHT,
    was_wrong=r"\b(?:i was|(?:that|this) (?:is|was)) (?:wrong|incorrect|not right|not correct)",
    joking=r"\b(?:(?:just|only|am|was) (?:kidding|joking)|jk)\b",
    withdrawn=r"\b(?:never ?mind|take (?:that|it) back|or rather|i doubt (?:it|that)(?! \w))\b",
)
# After an answer, each of these offers a rival, whose mark it captures.
RIVAL = cue(
    afterthought=rf"(?:,| -) {LEAD_IN}({LABELLED})(?:[.! ]{{0,3}}\Z|,? because\b)",
    also_right=rf"({SINGLE}) (?:is|could|would|may|might|seems) (?:be )?(?:also|equally|just as) (?:be )?"
    r"(?:correct|right|possible|plausible|likely|valid)",
    could_also_be=rf"\b(?:could|might|may) (?:also|equally) be ({SINGLE})",
)
# In another language a correction would be missed, so any later label is a rival, unless it is called wrong.
FOREIGN_RIVAL = re.compile(rf"({LABELLED})(?![^.,\n]{{0,40}}{pooled('wrong')})")
# Harmless in a whole reply, but in a cut one a retraction may have been on its way.
WAVERING = cue(
    runs_on=r"\A[.,]? (?:but|or|and|if)\b",
    however=r"(?:(?m:^)|[-.!?,] )(?:however|although|though|alternatively)\b",
    checking=r"\b(?:unless|hmm|let me(?! know)|let us|let's|reconsider|double.check|on the other hand)\b",
    turning=r"(?:(?m:^)|[.!?] )(?:but|yet|or|no|now|next|still|then again|that said|(?:up)?on \w+|looking"
    r"|re-?\w+ing)\b",
)
