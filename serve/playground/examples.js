// The code that the playground offers. Each is sent to the model like anything else.

export const EXAMPLES = [
  {
    name: "Wrong variable, swapped arguments",
    task: "review",
    source: `def fit(image, max_width, max_height):
    scale_x = max_width / image.width
    scale_y = max_height / image.height
    return image.resize(min(scale_x, scale_x))


def as_path(directory):
    if isinstance(str, directory):
        directory = Path(directory)
    return directory
`,
  },
  {
    name: "Wrong operator",
    task: "repair",
    source: `def connect(host, port, timeout=None):
    if timeout is not None:
        timeout = DEFAULT_TIMEOUT
    return Connection(host, port, timeout)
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
