// What the results panel shows.

import { html, percent, prose } from "./dom.js";

const confidence = (probability) => html("span", { class: "confidence" }, html("meter", { value: probability }), percent(probability));

export const note = (text, kind = "faint") => html("p", { class: kind }, prose(text));

export const counted = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

export function repairCard(repair, editor) {
  const place = html("span", { class: "faint" }, `line ${repair.line} in ${repair.function}`);
  const change = html("code", {}, html("del", {}, repair.original), " → ", html("ins", {}, repair.replacement));
  const related = ({ line, message }) =>
    html("p", { class: "faint related" }, html("button", { class: "link", onclick: () => editor.selectLine(line) }, `Line ${line}`), ": ", prose(message));
  // A repair is for the text that was analysed. On any other it could land twice, or in the wrong place.
  const analysed = editor.text;
  const apply = () => editor.text === analysed && editor.apply(repair);
  return html(
    "div",
    { class: "card repair" },
    html("div", { class: "row" }, html("span", { class: "rule" }, repair.rule), place, confidence(repair.confidence)),
    note(repair.message, ""),
    repair.evidence && note(repair.evidence, "faint evidence"),
    repair.related?.map(related),
    html("div", { class: "row" }, change, html("button", { class: "apply", onclick: apply }, "Apply")),
  );
}

export function labelsCard(name, answers) {
  const row = (answer, index) => html("p", { class: "row" }, html(index ? "span" : "b", {}, answer.label), confidence(answer.confidence));
  return html("div", { class: "card labels" }, note(`For \`${name}\`:`), answers.map(row));
}

/** Puts `cards` in `panel`. If a button there has the focus, the one that takes its place gets it. */
export function show(panel, cards) {
  const buttons = () => [...panel.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  panel.replaceChildren(...cards);
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1) ?? panel).focus();
}
