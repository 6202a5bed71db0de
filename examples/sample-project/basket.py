"""A shopping basket. It has two bugs, for the examples to fix."""


def total(lines):
    """The price of all the lines, each a pair of a unit price in cents and a quantity."""
    return sum(price for price, quantity in lines)


def shipping(cents):
    """Orders of 50.00 or more are sent for free."""
    return 0 if cents > 5000 else 495
