"""One name for a feature however it is written, and one that reads well after "praise the"."""

import re
from functools import lru_cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _aliases(table: dict[str, str]) -> dict[str, str]:
    return {alias: name for name, aliases in table.items() for alias in aliases.split(",")}


_DETERMINERS = word_set("the a an this that these those my our your their its his her some any all")
_EMPTY = _DETERMINERS | word_set(
    """i me we us you he him she it they them mine ours theirs itself themselves who which what
    here there one ones other others both each everything anything something nothing everyone
    everybody anyone someone nobody thing things stuff lot lots bit way kind sort
    is are was were be been has have had do does did get gets got go goes went seem seems seemed
    and or but of in on at to for with so very not too"""
)
_EMPTY_HEADS = word_set("thing things stuff one ones")
# Singulars that end like plurals, and plurals that mean something else in the singular.
_UNCHANGED = word_set(
    """fries chips nachos tapas grits greens oats noodles ribs wings molasses brussels frites
    grounds premises surroundings amenities facilities toiletries hours stairs downstairs upstairs
    outdoors glasses sunglasses headphones earphones earbuds binoculars scissors pliers tweezers
    jeans pants shorts trousers leggings tights pajamas clothes electronics acoustics graphics
    optics dynamics ergonomics aesthetics highs lows mids sales series news lens canvas gas
    christmas vegas starbucks carnitas gyros kids gps sms ios"""
)
# Nouns whose plurals the suffix rules would get wrong.
_TAKE_S = word_set(
    """cookie brownie smoothie veggie hoagie movie calorie goodie freebie hoodie bootie beanie
    quiche ceviche brioche mousse headache menu tiramisu taxi martini panini bikini jacuzzi deli
    daiquiri cannoli ravioli niche cache ache backache moustache mustache ganache creche cliche
    microfiche axe annexe"""
)
_TAKE_ES = word_set("potato tomato mango mosquito echo bus lens bonus chili")
_IRREGULAR = {
    "knives": "knife",
    "children": "child",
    "quizzes": "quiz",
    **{f"{noun}s": noun for noun in _TAKE_S},
    **{f"{noun}es": noun for noun in _TAKE_ES},
    **{f"{noun[:-1]}ves": noun for noun in ("shelf", "loaf", "leaf", "half", "scarf")},
    **{f"{kind}men": f"{kind}man" for kind in ("door", "bell", "bar", "sales", "wo", "")},
}
_COMPOUNDS = _aliases(
    {
        "wifi": "wi fi",
        "check-in": "check in,checkin,check ins",
        "check-out": "check out,checkout",
        "wait staff": "waitstaff",
        "minibar": "mini bar",
        "bathroom": "bath room",
        "bathtub": "bath tub",
        "housekeeping": "house keeping",
        "hair dryer": "hairdryer",
        "takeout": "take out",
        "setup": "set up",
        "air conditioning": "a/c,a.c,ac,air con,aircon,airconditioning",
        "ambience": "ambiance",
        "decor": "décor",
    }
)
# An "AC adapter" has alternating current.
_COMPOUND = re.compile(
    rf"\b(?:{'|'.join(map(re.escape, _COMPOUNDS))})(?=s?\b)"
    r"(?!(?<=c)(?:/| (?:adapt|power|cord|cable|plug|outlet|charger|supply|dc)))"
)
# Reviewers often name a feature by a verb: "works well", "well made".
_VERBS = _aliases(
    {
        "performance": "work,works,worked,working,perform,performs,performed,functions,runs",
        "build quality": "made,built,build,constructed",
        "delivery": "arrived,arrives,came,delivered,shipped",
        "installation": "install,installs,installed,installing",
        "durability": "last,lasts,lasted,holds up,held up,hold up",
        "playability": "play,plays,played",
        "usability": "use,used,using",
        "packaging": "packaged,packed",
        "cooking": "cooked,prepared",
        "decor": "decorated",
        "design": "designed",
        "location": "located,situated",
        "price": "priced,pricing",
        "sound": "sounded,sounding",
        "look": "looked,looking",
        "feel": "felt",
        "fit": "fitted,fitting",
        "taste": "tasted",
        "smell": "smelled",
        "stay": "stayed",
        "seating": "seated",
        "purchase": "buy",
    }
)
_PART = re.compile(r"[^\W_]+(?:['/.][^\W_]+)*|&")
_LOOSE_MARK = re.compile(r" ?(['/.]) ?(?=s\b|c\b|\d)")


@lru_cache(maxsize=1 << 16)
def normalise(phrase: str) -> str | None:
    """Lower case, no article, a singular head. None for a pronoun or an empty head."""
    parts = _PART.findall(_LOOSE_MARK.sub(r"\1", phrase.lower().replace("’", "'")))
    if all(part.removesuffix("'s") in _EMPTY or part.isdigit() for part in parts):
        return None
    while (
        parts[0] in _DETERMINERS and parts[:2] != ["a", "la"] and parts[:2] != ["all", "inclusive"]
    ):
        del parts[0]
    if parts[-1] in _EMPTY_HEADS:
        return None
    parts = _COMPOUND.sub(lambda match: _COMPOUNDS[match[0]], " ".join(parts)).split()
    if name := _VERBS.get(" ".join(parts)):
        return name
    head = next((i - 1 for i, part in enumerate(parts) if i and part in {"of", "with"}), -1)
    parts[head] = singular(parts[head])
    return " ".join(parts)


def singular(noun: str) -> str:
    if noun in _IRREGULAR:
        return _IRREGULAR[noun]
    if noun in _UNCHANGED or len(noun) < 3 or noun.endswith(("ss", "us", "is", "'s")):
        return noun
    if noun.endswith("ies") and len(noun) > 4:
        return noun[:-3] + "y"
    return (
        noun[:-2]
        if noun.endswith(("sses", "shes", "ches", "xes", "zzes"))
        else noun.removesuffix("s")
    )
