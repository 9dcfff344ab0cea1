"""Features that stand for the item itself. They explain nothing, so no model or claim has them."""

GENERIC = {
    *("amazon", "buy", "choice", "deal", "device", "experience", "hotel", "item", "joint", "meal"),
    *("city", "night", "one", "option", "overall", "place", "product", "property", "purchase"),
    *("restaurant", "spot", "stay", "stuff", "time", "trip", "unit", "use", "visit", "work"),
}
