def discounted(price, share):
    return price - price * price
