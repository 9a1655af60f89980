// Builds elements. Text only ever goes in as text, never as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Prose in which `backticks` mark code. */
export const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

export const percent = (probability) => `${(100 * probability).toFixed(probability > 0.99 || probability < 0.1 ? 1 : 0)}%`;
