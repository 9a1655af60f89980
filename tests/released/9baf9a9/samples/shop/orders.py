class Basket:
    def __init__(self, owner, limit):
        self.owner = owner
        self.limit = limit

    def add_item(self, item, count):
        """Puts some of an item into the basket."""
        if count > self.limit:
            raise ValueError(item)
        self.items[item] = self.items.get(item, 0) + count

    def remove_item(self, item):
        """Takes an item out, if it is there."""
        try:
            del self.items[item]
        except KeyError:
            return False
        return True


def total_price(items, prices):
    """Adds up what the items cost."""
    total = 0
    for item, count in items:
        total += prices[item] * count
    return total


def discounted(price, share):
    """Takes a share off a price."""
    return price - price * share


def parse_count(text, fallback):
    """Reads a number that a customer typed."""
    try:
        return int(text)
    except ValueError:
        return fallback


def in_stock(item, shelves):
    """Says whether any shelf has the item."""
    return any(item in shelf for shelf in shelves)


def clamp(value, low, high):
    """Keeps a value between two bounds."""
    return max(low, min(value, high))


def affordable(prices, budget):
    """Lists what the budget can pay for."""
    return [name for name, price in prices.items() if price <= budget]


def read_receipt(path):
    """Gives the lines of a stored receipt."""
    try:
        with open(path) as file:
            return file.readlines()
    except OSError:
        return []


def change_due(paid, price):
    """Works out the change for a payment."""
    if paid < price or price is None:
        return 0
    return clamp(paid - price, 0, paid)
