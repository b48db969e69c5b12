"""What SigLIP is asked about a garment's crop. `{}` stands for the garment's noun."""

from retrieval.parsing.colors import COLOR_NAMES
from retrieval.parsing.look.heads import COLOR
from retrieval.tags import MATERIAL, PATTERN, TAGS, TYPE

OTHER = "other"  # of any key: none of its tags

# Classes that SigLIP is asked about in the same words.
NOUNS = {
    "top": "top", "shirt": "top", "sweater": "top", "vest": "top", "jacket": "jacket",
    "coat": "jacket", "dress": "dress", "skirt": "skirt", "pants": "pants", "tights": "pants",
    "shorts": "shorts", "shoes": "shoes", "boots": "shoes", "bag": "bag", "hat": "hat",
    "scarf": "scarf",
}  # fmt: skip
ANY_NOUN = "accessory"

# A type is asked for by its words, but for these. Classes stand for their other types.
_TYPES = {
    "button-up": "button-up shirt; dress shirt; flannel shirt", "polo": "polo shirt",
    "tank top": "tank top; sleeveless undershirt; camisole",
    "t-shirt": "t-shirt; long sleeve t-shirt",
    "pullover": "knitted pullover sweater; jumper", "blazer": "blazer; suit jacket",
    "puffer": "puffer jacket; quilted down jacket", "trench coat": "trench coat",
    "bomber jacket": "bomber jacket", "overcoat": "wool overcoat; long wool coat",
    "gown": "evening gown; ball gown", "jeans": "jeans; denim jeans",
    "stockings": "sheer stockings; pantyhose; opaque tights",
    "heels": "high heels; pumps shoes; high heeled sandals", "flats": "ballet flats",
    "sandals": "flat sandals; sport sandals; sandals", "wedges": "wedge heel shoes",
    "dress shoes": "formal dress shoes; oxford shoes", "ankle boots": "ankle boots",
    "clutch": "clutch bag", "handbag": "handbag; shoulder bag; tote bag", "cap": "baseball cap",
    "fedora": "fedora hat", "sunglasses": "sunglasses",
    "eyeglasses": "eyeglasses with clear lenses",
    "watch": "wristwatch", "tie": "necktie", "beanie": "beanie hat",
    "top": "women's top", "vest": "waistcoat; gilet vest", "jacket": "jacket; denim jacket",
    "coat": "fur coat; winter coat", "dress": "dress; cocktail dress", "skirt": "skirt",
    "pants": "trousers", "shorts": "shorts; underwear briefs", "belt": "belt", "socks": "socks",
    "scarf": "scarf", "gloves": "gloves", "necklace": "necklace", "bracelet": "bracelet",
    "hat": "hat",
    OTHER: "an animal; a landscape; food; a vehicle; a building; an object; a tool; a room",
}  # fmt: skip

_DESCRIPTIONS = {
    PATTERN: {
        "solid": "a plain solid colour {}; a plain {} with no pattern",
        "striped": "a striped {}; a {} with stripes",
        "plaid": "a plaid {}; a checked tartan {}",
        "floral": "a floral {}; a {} with a flower print",
        "spotted": "a polka dot {}; a {} with dots",
        "graphic": "a graphic print {}; a {} with a printed picture, logo or text",
        "animal": "a leopard print {}; an animal print {}",
        "camouflage": "a camouflage print {}",
        OTHER: "a {} with an abstract geometric pattern",
    },
    MATERIAL: {
        "denim": "a denim {}", "leather": "a leather {}", "knit": "a chunky knitted wool {}",
        "lace": "a lace {}", "fur": "a fur {}", "sequins": "a sparkly sequin {}",
        OTHER: "a cotton {}; a polyester {}; a fabric {}",
    },
    "sleeve_length": {
        "sleeveless": "a sleeveless {}; a sleeveless {} with bare shoulders and arms",
        "short": "a short sleeve {}; a {} with short sleeves",
        "long": "a long sleeve {}; a {} with long sleeves",
    },
    "neckline_design": {
        "round": "a crew neck {}; a round scoop neck {}",
        "V": "a v-neck {}; a {} with a deep v neckline",
        "strapless": "a strapless {}", "off shoulder": "an off the shoulder {}",
        OTHER: "a {} with a collar; a turtleneck {}; a hooded {}; a {} under a scarf",
    },
    "neck_design": {
        "turtle": "a turtleneck {}", OTHER: "a crew neck {}; a v-neck {}; a collared {}",
    },
    "collar_design": {
        "shirt": "a collared {}; a {} with a shirt collar",
        OTHER: "a crew neck {}; a v-neck {}; a turtleneck {}; a strapless {}",
    },
    "skirt_length": {
        "short": "a short mini {}", "knee": "a knee length {}", "midi": "a mid-calf midi {}",
        "floor": "a floor length maxi {}", OTHER: "",
    },
    "pant_length": {"cropped": "cropped capri {}", "full": "full length long {}", OTHER: ""},
    COLOR: {
        name: "a {0} {{}}; a {{}} in {0} colour".format("navy blue" if name == "navy" else name)
        for name in COLOR_NAMES
    },
}  # fmt: skip


def _type_prompts() -> dict[str, str]:
    words = {tag.value: "; ".join(tag.words[:2]) for tag in TAGS.values() if tag.key == TYPE}
    return {
        value: "; ".join(f"a photo of {name}" for name in names.split("; "))
        for value, names in (words | _TYPES).items()
    }


# By key and value. A value without prompts is never SigLIP's answer.
PROMPTS: dict[str, dict[str, list[str]]] = {
    key: {value: prompts.split("; ") if prompts else [] for value, prompts in values.items()}
    for key, values in ({TYPE: _type_prompts()} | _DESCRIPTIONS).items()
}
