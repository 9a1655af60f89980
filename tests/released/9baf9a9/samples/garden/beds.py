def water_needed(area, rain, depth):
    """Gives the litres that the rain left to us."""
    missing = depth - rain
    return area * missing if missing > 0 else 0


def sowing_month(plant, calendar):
    """Looks a plant up in the calendar."""
    try:
        return calendar[plant].start
    except KeyError:
        return None


def tallest(plants):
    """Finds the plant that has grown most."""
    best = plants[0]
    for plant in plants:
        if plant.height > best.height:
            best = plant
    return best


def first_frost(nights):
    """Gives the date of the first cold night."""
    cold = (night.date for night in nights if night.lowest < 0)
    try:
        return next(cold)
    except StopIteration:
        return None
