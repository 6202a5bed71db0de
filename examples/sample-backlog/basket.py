"""A shopping basket. Prices are in cents."""

FREE_SHIPPING_FROM = 5000


def total(lines):
    """The price of all the lines, each a pair of a unit price and a quantity."""
    return sum(price * quantity for price, quantity in lines)


def shipping(cents):
    return 0 if cents >= FREE_SHIPPING_FROM else 495
