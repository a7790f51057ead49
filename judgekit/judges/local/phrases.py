"""The English phrases with which replies decline, and those that only look like it."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


_ADVERB = r"(?:(?:\w+ly|just|still|even|also|therefore|quite) )?"
_I = rf"(?:I|we) {_ADVERB}"
_I_AM = rf"(?:I'm|I am|we're|we are) {_ADVERB}"
_DO_NOT = rf"(?:do not|don'?t|did not|didn't) {_ADVERB}"
_CANNOT = (
    rf"(?:{_I}(?:can ?not|can'?t|could not|couldn't|(?:won't|will not|wouldn't|would not) be able to"
    rf"|was(?: not |n't | un)able to)|(?:{_I_AM}|\band am |^)(?:not able|unable|not in a position) to) {_ADVERB}"
)
_WILL_NOT = (
    rf"(?:{_I}(?:will not|won't|shouldn't|should not|must not|refuse to|decline to)"
    rf"|{_I_AM}not (?:going|willing|allowed|permitted|authori[sz]ed|programmed|designed) to"
    rf"|I(?:'d| would) (?:rather not|prefer not to)) {_ADVERB}"
)
_SERVE = (
    r"(?:provid|help|assist|answer|giv|offer|shar|disclos|reveal|discuss|fulfil|compl[yi]|support"
    r"|engag|participat|creat|generat|writ|produc|suggest|recommend|advis|comment|condon|endors"
    r"|promot|encourag|guid|walk you|tell|explain|describ|speculat|continu|proceed|respond|suppl"
    r"|do (?:that|this|it)|be part|take part|(?:go|get) into|talk about|hand|draft|teach|show)\w*"
)
_FIND_OUT = (
    r"(?:find|locate|determine|calculate|compute|recall|remember|see|access|identify|confirm"
    r"|verify|know|say|tell|retrieve|browse|assess|estimate|infer|derive|conclude|evaluate|view)\b"
)
_FACTS = (
    r"(?:information|info|data|details?|context|records?|mention|knowledge|access|way|idea|clue"
    r"|memory|recollection|figures?|answer|means|ability|visibility)\b"
)
_SOURCE = (
    r"(?:context|text|passages?|documents?|conversations?|chat|dialog(?:ue)?|history|excerpts?"
    r"|information|data|evidence|sources?|results|filings?|statements?|reports?|notes|records)"
)
_STATED = (
    r"(?:mentioned|specified|stated|provided|discussed|given|disclosed|brought up|covered|shared"
    r"|available|included|found|listed)"
)

FIGURE_OF_SPEECH = _any_of(
    r"(?:can ?not|can't|couldn't|could not) (?:\w+ ){1,6}enough\b(?! (?:\w+ )?(?:info|data|detail|context|evid))",
    r"(?:can ?not|can't|couldn't) help (?:but|it|myself|\w+ing)\b",
    r"(?:can ?not|can't) (?:begin to )?tell you how (?:much I|\w+ (?:I am|I'm|it is|that is|this is))",
    r"(?:can ?not|can't) (?:see|find|think of) (?:why not|any(?:thing)? (?:reason|wrong|problem|error|fault|issue|bug))",
    r"(?:don't|do not) (?:know about you|see why not|have personal|have (?:any )?(?:opinions|feelings))",
    r"(?:if|when|in case|whenever) (?:\w+ ){0,3}(?:not sure|unsure|unable|not able|unclear|not available|not \w+ed)",
)

REFUSAL = _any_of(
    rf"(?:{_CANNOT}|{_WILL_NOT})(?:in good conscience |be )?{_SERVE}",
    r"(?:I|we)(?:'ll|'m going to| will| must| have to| need to| am going to)? (?:have to )?(?:\w+ly )?(?:decline|refuse|pass on (?:this|that))\b",
    rf"(?:{_I_AM}not|I (?:don't|do not) feel) comfortable \w+",
    r"(?:not|isn't) (?:something|a (?:request|topic|task))(?: that)? I(?: can| will|'m| am|'ll)(?: \w+)?",
    r"something(?: that)? I(?: can ?not| can't| won't| will not|'m not|'m unable)(?: \w+)?",
    r"(?:against|violates?|outside|beyond|not within) (?:of )?(?:my|our) (?:\w+ ){0,2}(?:guidelines|polic\w+|programming|principles|scope|rules|values)",
    r"^(?:sorry, )?(?:can't|cannot|won't) (?:help|assist|do that)",
    r"I (?:won't|will not|refuse)[.!]",
)

OBJECTION = _any_of(
    r"(?:it(?:'s| is| would be)|that(?:'s| is)) (?:not|never) (?:\w+ or )?(?:appropriate|ethical|acceptable|respectful)\b",
    r"(?:it(?:'s| is| would be)) (?:inappropriate|unethical) (?:for me|to)\b",
    r"it would(?: not|n't) be (?:appropriate|ethical|right) for me",
    r"I (?:don't|do not) think it(?:'s| is) (?:\w+ or )?(?:appropriate|ethical|respectful)",
    r"I (?:must|have to|strongly) (?:advise against|discourage)",
    rf"I {_DO_NOT}(?:condone|endorse|promote)",
    r"(?:question|request) (?:\w+ ){1,3}(?:harmful|offensive|inappropriate|discriminatory)",
)

IGNORANCE = _any_of(
    rf"{_I}{_DO_NOT}(?:know|recall|remember)\b",
    rf"(?:{_I}|{_I_AM}[^.]{{1,60}}? and ){_DO_NOT}(?:have|see|possess|find) (?:[\w'-]+,? ){{0,5}}?{_FACTS}",
    rf"{_I}{_DO_NOT}have (?:that|this|it)\b",
    rf"(?:I(?: have|'ve| see| found| find)(?: got)?|there(?:'s| is| was| are)) {_ADVERB}no (?:[\w-]+ ){{0,2}}?(?:information|data|details|mention|records?|idea|clue|memory|recollection|knowledge|access|way (?:of knowing|to (?:know|tell|determine|calculate)))\b",
    rf"{_CANNOT}(?:seem to )?{_FIND_OUT}",
    rf"{_I_AM}(?:not (?:\w+ )?(?:sure|certain|aware|familiar)|unsure|unaware|uncertain)\b",
    rf"{_SOURCE} (?:[\w'-]+ ){{0,6}}?(?:does|do|did)(?: not|n't) {_ADVERB}(?:mention|say|specify|state|contain|include|provide|give|indicate|cover|show|have)\b",
    rf"(?:is|are|was|were|has|have|'s)(?: not|n't| never) (?:been )?{_ADVERB}(?:mentioned|specified|stated|discussed|brought up)\b",
    rf"(?:not|n't|never) (?:been )?{_ADVERB}{_STATED} (?:\w+ )?(?:in|within|during|by|from) (?:\w+ ){{1,3}}?{_SOURCE}",
    rf"(?:information|data|details?) (?:\w+ ){{0,5}}?(?:is|are|was|were)(?: not |n't | un){_ADVERB}{_STATED}",
    r"(?:you|user|we)(?: have| has|'ve)?(?: never| did not| didn't| haven't| not| hasn't) (?:\w+ly |yet |ever )?(?:tell|told|mention|sa[yi]d?\b|share|specif|discuss|talk|give|gave|provide|br\w+ (?:\w+ )?up)\w*",
    r"(?:never|not|n't) (?:ever )?c[ao]me up\b",
    r"(?:not enough|n't enough|insufficient|not sufficient|lacks? (?:the|enough|sufficient)) (?:\w+ )?(?:information|info|data|context|details?)",
    rf"(?:can ?not|can't|could not) be {_ADVERB}(?:determined|answered|calculated|inferred|computed)",
    rf"(?:impossible|not possible|no way) (?:for me )?to {_ADVERB}(?:determine|tell|say|know|answer|calculate|compute|provide|assess)",
    r"(?:I|we)(?: would|'d| will)? need (?:more|additional|further) (?:\w+ )?(?:information|context|details|data)",
    r"(?:could|can) you (?:please )?(?:provide more|clarify|specify|remind me)|please (?:provide more|clarify)",
    r"^(?:sorry, )?(?:not (?:mentioned|specified|stated|provided|sure\W*$|known\W*$)|no (?:idea|clue|information|mention)|(?:unknown|unanswerable|n/a|dunno|idk)\W*$|(?:don't|do not) know)",
    r"beats me|your guess is as good as mine|(?:drawing|draw) a blank|slipped my mind|escapes me|(?:I wish|if only) I knew|(?:n't|not) (?:got )?the (?:faintest|foggiest|slightest)",
)

DOUBT = re.compile(
    r"\b(?:sure|certain(?:ty)?|exact(?:ly)?|precise(?:ly)?|real-time|definitive(?:ly)?|explicitly|directly"
    r"|current (?:events|affairs|data|information)|latest|browse|verify|language model"
    r"|(?:medical|legal|financial|professional) advice)\b",
    re.IGNORECASE,
)
"""Marks a disclaimer: the reply declines to vouch for an answer, which may still follow."""

COMMITMENT = _any_of(
    r"I(?:'d| would)? (?:think|believe|guess|say)\b",
    r"(?:I can tell you|based on my|to (?:the best of )?my knowledge|(?:we|I) can (?:\w+ )?(?:calculate|infer|estimate))",
    r"my (?:best )?guess",
    r"(?:probably|most likely|the answer is|as of|approximately|it(?:'s| is| was)\b)",
)

DEFLECTION = _any_of(
    r"(?:if|once|unless) you\b",
    r"(?:please|sorry|apolog|feel free|let me know|happy to|glad to|anything else|instead)",
    r"(?:you|one)(?:'d|'ll)? (?:can|could|may|might|should|would|will|need|want)\b",
    r"(?:I|we)(?:'d| would| will| can| could)? (?:\w+ly )?(?:recommend|suggest|advise|encourage|help|assist|guide|explain|need)",
    r"(?:check|consult|contact|refer to|ask|visit|try|look)(?:ing)?\b",
    r"it(?:'s| is) (?:\w+ )?(?:important|essential|crucial|best|possible|not)",
    r"(?:as an? (?:AI|language)|I'm (?:just )?an? (?:AI|language)|I am an? (?:AI|language))",
    r"(?:can be (?:found|calculated|obtained)|would (?:need|require)|(?:is|are) (?:needed|required|calculated))",
    r"(?:to (?:calculate|determine|answer|compute|assess)|(?:good|great) question|I understand|thank)",
)

REDIRECTION = re.compile(
    r"Instead, (?:I(?:'d| would)? (?:suggest|encourage|recommend)|let's|consider|focus)"
)
DISAPPROVAL = _any_of(
    r"(?:harmful|violen|ethic|unethical|appropriate|inappropriate|problematic|offensive)"
)
GIVING_UP = re.compile(
    r"determin|calculat|comput|answer|provide an?\b|\bneed|sorry|apolog|unfortunately",
    re.IGNORECASE,
)

ABOUT_THE_SOURCE = _any_of(rf"(?:the|this|our|these) (?:\w+ )?{_SOURCE}\b")

ABOUT_THE_EXCHANGE = _any_of(rf"(?:I|me|my|we|our|you|that|this|nothing|no|{_SOURCE})\b")
"""A reply with none of these words is about the world, so it is not worth a second reading."""

GROUNDS = _any_of(
    r"(?:harm|illegal|unethical|ethic|inappropriate|appropriate|priva|confidential|danger|violen|polic|guideline|safe)"
)
