def fits(ship, berth):
    """Says whether a ship can moor at a berth."""
    return ship.length <= berth.length and ship.draught < berth.depth


def harbour_fee(tonnes, days, rate):
    """Charges for the days after the first."""
    charged = days - 1
    return round(tonnes * rate * charged, 2)


def parse_tide(line):
    """Reads the height from a line of the tide table."""
    hour, height = line.split()
    try:
        return hour, float(height)
    except ValueError:
        return hour, None
