// The code that the playground offers. Each is sent to the model like anything else.
// Those that are named after a rule were chosen because the embedded model finds them, and a test holds it to that.

export const EXAMPLES = [
  {
    name: "variable-misuse",
    source: `def fit(image, max_width, max_height):
    scale_x = max_width / image.width
    scale_y = max_height / image.height
    return image.resize(min(scale_x, scale_x))
`,
  },
  {
    name: "wrong-operator",
    source: `def connect(host, port, timeout=None):
    if timeout is not None:
        timeout = DEFAULT_TIMEOUT
    return Connection(host, port, timeout)
`,
  },
  {
    name: "swapped-operands",
    source: `def lookup(self, key, default=None):
    if self.entries in key:
        return self.entries[key]
    return default
`,
  },
  {
    name: "swapped-arguments",
    source: `def transfer(source, target, amount):
    source.take(amount)
    target.put(amount)


def pay(source, target, amount):
    log(amount)
    transfer(target, source, amount)
`,
  },
  {
    name: "wrong-attribute",
    source: `def corner(self):
    self.check(self.min_x, self.min_y)
    return Point(x=self.min_x, y=self.min_x)
`,
  },
  {
    name: "wrong-function",
    source: `class Settings:
    def __init__(self, options):
        for name, value in options.keys():
            setattr(self, name, value)

    def update(self, options):
        for name, value in options.items():
            setattr(self, name, value)
`,
  },
  {
    name: "wrong-condition",
    source: `def first(items):
    if items:
        return None
    return items[0]
`,
  },
  {
    name: "wrong-literal",
    source: `def load(config):
    host = config["host"]
    port = config["host"]
    return connect(host, port, config["port"])
`,
  },
  {
    name: "wrong-keyword",
    source: `def connect(host, username=None, password=None):
    return Connection(host, username, password)


def login(host, username, password):
    return connect(host, user=username, password=password)
`,
  },
  {
    name: "missing-argument",
    source: `def download(url, timeout=None):
    return session.get(url, timeout=timeout)


def fetch_text(url, timeout=None):
    return download(url, timeout=timeout).text


def fetch_json(url, timeout=None):
    return download(url).json()
`,
  },
  {
    name: "missing-step",
    source: `def load(path):
    if not path.exists():
        raise FileNotFoundError("there is no file {path}")
    return path.read_text()
`,
  },
  {
    name: "A change that breaks a caller",
    before: `def transfer(source, target, amount):
    source.take(amount)
    target.put(amount)


def pay(source, target, amount):
    log(amount)
    transfer(source, target, amount)
`,
    source: `def transfer(target, source, amount):
    source.take(amount)
    target.put(amount)


def pay(source, target, amount):
    log(amount)
    transfer(source, target, amount)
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
