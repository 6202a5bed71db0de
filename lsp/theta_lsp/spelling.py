"""The loose match that editors use between what is typed and a name."""


def has_in_order(name: str, letters: str) -> bool:
    rest = iter(name.lower())
    return all(letter in rest for letter in letters.lower())
