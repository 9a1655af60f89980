// The code that the playground offers. Each is sent to the model like anything else.

export const EXAMPLES = [
  {
    name: "Wrong variable, wrong operator",
    task: "review",
    source: `def fit(image, width, height):
    scale_x = width / image.width
    scale_y = width / image.height
    return image.resize(min(scale_x, scale_y))


def first_line(path, default=None):
    if path is None and not os.path.exists(path):
        return default
    with open(path) as file:
        return file.readline()
`,
  },
  {
    name: "Swapped operands",
    task: "repair",
    source: `def lookup(self, key, default=None):
    if self.entries in key:
        return self.entries[key]
    return default
`,
  },
  {
    name: "Which exception?",
    task: "exception-type",
    source: `def port_number(text):
    try:
        return int(text)
    except __HOLE__:
        return 8080
`,
  },
  {
    name: "What is it called?",
    task: "function-name",
    source: `def f(self, listener):
    if listener in self.listeners:
        self.listeners.remove(listener)
`,
  },
  {
    name: "The wrong docstring",
    task: "docstring-mismatch",
    source: `def mean(values):
    """Close the connection to the database server."""
    return sum(values) / len(values)
`,
  },
];
