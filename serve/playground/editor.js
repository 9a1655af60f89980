// A textarea over a coloured copy of its text, in which findings are marked.

import { html } from "./dom.js";

const TOKENS = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<literal>"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\b(?:\d[\w.]*|None|True|False)\b)/,
    /(?<keyword>\b(?:and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b)/,
  ].map((pattern) => pattern.source).join("|"),
  "g",
);

export class Editor {
  constructor(root, { onEdit, onMove }) {
    this.copy = root.querySelector("pre");
    this.area = root.querySelector("textarea");
    this.area.addEventListener("input", () => {
      this.mark([]);
      onEdit();
    });
    for (const event of ["click", "keyup"]) this.area.addEventListener(event, onMove);
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.area.setSelectionRange(0, 0);
    this.mark([]);
  }

  get caretLine() {
    return this.text.slice(0, this.area.selectionStart).split("\n").length;
  }

  /** The server counts code points, and JavaScript counts UTF-16 units. */
  offset(line, column) {
    const lines = this.text.split("\n");
    const before = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    const mark = line === 1 && this.text.startsWith("\ufeff") ? 1 : 0;
    return before + [...lines[line - 1]].slice(0, column - 1 + mark).join("").length;
  }

  range(region) {
    return [this.offset(region.line, region.column), this.offset(region.end_line, region.end_column)];
  }

  select(region) {
    this.area.focus();
    this.area.setSelectionRange(...this.range(region));
  }

  selectLine(line) {
    if (line <= this.text.split("\n").length) this.select({ line, column: 1, end_line: line, end_column: Infinity });
  }

  apply(repair) {
    this.select(repair);
    // Unlike setting the value, this keeps the undo history.
    document.execCommand("insertText", false, repair.replacement);
  }

  mark(regions) {
    const text = this.text;
    const classes = new Array(text.length).fill("");
    for (const token of text.matchAll(TOKENS)) {
      const kind = Object.keys(token.groups).find((name) => token.groups[name]);
      classes.fill(kind, token.index, token.index + token[0].length);
    }
    for (const region of regions) classes.fill("flagged", ...this.range(region));

    let start = 0;
    const lines = text.split("\n").map((line) => {
      const [runs, end] = [[], start + line.length];
      for (let at = start + 1; at <= end; at++) {
        if (at < end && classes[at] === classes[start]) continue;
        runs.push(html("span", { class: classes[start] }, text.slice(start, at)));
        start = at;
      }
      start = end + 1;
      return html("div", { class: "line" }, runs);
    });
    this.copy.replaceChildren(html("div", {}, lines));
  }
}
