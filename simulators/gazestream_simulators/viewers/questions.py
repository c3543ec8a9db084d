"""Questions for the title search. Each has one title that answers it, four on its topic and five off it."""

from typing import NamedTuple


class Question(NamedTuple):
    item: str
    text: str
    correct: str
    relevant: tuple[str, ...]


QUESTIONS = (
    Question(
        "bees",
        "How do honeybees tell each other where flowers are?",
        "Waggle dance points hive mates towards distant blossom",
        (
            "Beekeepers report heavy losses after wet spring",
            "City rooftops make good homes for hives",
            "Wild flower strips bring pollinators back to farms",
            "Queen bees live longer on a richer diet",
        ),
    ),
    Question(
        "tides",
        "What makes the sea rise and fall twice a day?",
        "Pull of the moon drives the daily tides",
        (
            "Storm surge floods harbour towns along the coast",
            "Sea level gauges get their first overhaul",
            "Tidal turbines begin to feed island grid",
            "Walkers warned about fast water on mudflats",
        ),
    ),
    Question(
        "bread",
        "Why does bread dough swell before it is baked?",
        "Yeast fills dough with bubbles of carbon dioxide",
        (
            "Village bakery wins prize for its rye loaf",
            "Price of flour climbs after poor harvest",
            "Stone ovens give bread a thicker crust",
            "Home bakers swap their oldest family recipes",
        ),
    ),
    Question(
        "aurora",
        "What causes the northern lights?",
        "Particles from the sun make polar skies glow",
        (
            "Lapland hotels fill up with aurora tourists",
            "Simple camera settings for the night sky",
            "Street lamps hide the stars from most children",
            "Old legends saw foxes in the winter lights",
        ),
    ),
    Question(
        "birds",
        "How do migrating birds find their way at night?",
        "Songbirds steer by stars and the magnetic field",
        (
            "Cranes return north two weeks earlier than usual",
            "Volunteers count geese on the autumn marshes",
            "Glass towers put passing flocks in danger",
            "Tiny backpacks reveal where swifts spend winter",
        ),
    ),
    Question(
        "rust",
        "Why do cars rust faster in winter?",
        "Road salt speeds the corrosion of wet steel",
        (
            "Garages brace for the rush to change tyres",
            "Cold mornings drain older car batteries quickly",
            "Used cars hold their value for another year",
            "Snow ploughs clear main roads before dawn",
        ),
    ),
)

UNRELATED = (
    "Library extends its opening hours during exams",
    "Young pianist fills concert hall on first tour",
    "Council delays vote on new swimming pool",
    "Chess final ends in a draw after six hours",
    "Museum finds lost painting in its own cellar",
    "Late goal keeps home side in the cup",
    "Postage stamps will cost more from next month",
    "Theatre company takes comedy to small schools",
    "Dentists call for fewer sweets at checkouts",
    "Novel about twins tops the summer lists",
    "Bank closes three branches in the suburbs",
    "Knitting clubs attract a younger crowd",
)
