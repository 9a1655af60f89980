// Sends the editor's text to the server as it changes, and shows what comes back.

import { request } from "./api.js";
import { html, percent, prose } from "./dom.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { GraphView } from "./graph.js";

const TYPING_PAUSE_MS = 250;

const [example, task, threshold, calibrated, results] = ["example", "task", "threshold", "calibrated", "results"].map((id) =>
  document.getElementById(id),
);
const graphView = new GraphView(document.getElementById("graph"));
const editor = new Editor(document.getElementById("editor"), { onEdit: () => refresh(TYPING_PAUSE_MS), onMove: followCaret });

let model;
/** Cancels the requests for text that has changed since. */
let current = new AbortController();

async function call(path, body, signal) {
  const response = await request(path, body && { method: "POST", body: JSON.stringify(body), signal });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

const confidence = (probability) => html("span", { class: "confidence" }, html("meter", { value: probability }), percent(probability));
const note = (text, kind = "faint") => html("p", { class: kind }, prose(text));

function repairCard(repair) {
  const place = html("span", { class: "faint" }, `line ${repair.line}`, repair.function && ` in ${repair.function}`);
  const change = html("code", {}, html("del", {}, repair.original), " → ", html("ins", {}, repair.replacement));
  return html(
    "div",
    { class: "card repair" },
    html("div", { class: "row" }, html("span", { class: "rule" }, repair.rule), place, confidence(repair.confidence)),
    note(repair.message, ""),
    ...(repair.evidence ? [note(repair.evidence, "faint evidence")] : []),
    html("div", { class: "row" }, change, html("button", { onclick: () => editor.apply(repair) }, "Apply")),
  );
}

async function review(signal) {
  // What someone has just typed is new code, as in a pull request.
  const everyLine = [1, editor.text.length + 1];
  const request = { files: [{ path: "playground.py", source: editor.text, changed_lines: [everyLine] }] };
  if (!calibrated.checked) Object.assign(request, { min_confidence: threshold.value / 100, rules: model.rules.map((rule) => rule.name) });
  const [file] = (await call("v1/review", request, signal)).files;
  if (file.error) throw new Error(file.error.message);
  const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;
  const cards = [
    ...file.findings.map(repairCard),
    ...file.skipped.map((skipped) => note(`${skipped.function ?? "Code outside functions"} was skipped: ${skipped.message}`, "error")),
    ...(file.warnings ?? []).map((warning) => note(`Line ${warning.line}: ${warning.message}`)),
    note(`${count(file.findings.length, "finding")} in ${count(file.functions, "function")}.`),
  ];
  return { cards, marks: file.findings };
}

/** A task takes one function: the one that the graph shows. */
async function predict({ region }, signal) {
  const [start, end] = editor.range(region);
  // Blank lines and spaces stand in for the text before it, so that positions stay the same.
  const source = editor.text.slice(0, start).replace(/[^\n\t]/gu, " ") + editor.text.slice(start, end);
  const [result] = (await call("v1/predict", { task: task.value, top_k: 4, inputs: [{ source }] }, signal)).results;
  if (result.error) throw new Error(result.error.message);
  const row = (answer, index) => html("p", { class: "row" }, html(index ? "span" : "b", {}, answer.label), confidence(answer.confidence));
  const repairs = result.repairs ?? [];
  const cards = [html("div", { class: "card labels" }, [result, ...result.alternatives].map(row)), ...repairs.map(repairCard)];
  return { cards, marks: result.label === "buggy" ? repairs.slice(0, 1) : [] };
}

async function analyse(signal) {
  const reviewing = task.value === "review";
  const graphTask = reviewing ? ["review", "repair", "variable-misuse-repair"].find((name) => model.tasks.includes(name)) : task.value;
  const graph = call("v1/graph", { task: graphTask ?? model.tasks[0], source: editor.text, line: editor.caretLine }, signal);
  const drawn = graph.then((graph) => graphView.show(graph), (error) => signal.aborted || graphView.clear(error.message));
  const answer = reviewing ? await review(signal) : await predict(await graph, signal);
  await drawn;
  return answer;
}

function refresh(delay = 0) {
  current.abort();
  const { signal } = (current = new AbortController());
  document.getElementById("threshold-control").hidden = task.value !== "review";
  document.getElementById("threshold-value").value = calibrated.checked ? "" : `${threshold.value}%`;
  results.setAttribute("aria-busy", "true");
  setTimeout(async () => {
    const { cards, marks } = await analyse(signal).catch((error) => ({ cards: [note(error.message, "error")], marks: [] }));
    if (signal.aborted) return;
    results.replaceChildren(...cards);
    editor.mark(marks);
    results.setAttribute("aria-busy", "false");
  }, delay);
}

function followCaret() {
  const region = graphView.graph?.region;
  if (region && (editor.caretLine < region.line || editor.caretLine > region.end_line)) refresh(TYPING_PAUSE_MS);
}

function showExample() {
  const chosen = EXAMPLES[example.selectedIndex];
  editor.text = chosen.source;
  task.value = model.tasks.includes(chosen.task) ? chosen.task : "review";
  refresh();
}

try {
  [model] = (await call("v1/models")).models;
  document.getElementById("model").textContent = `${model.name} ${model.version}`;
  example.append(...EXAMPLES.map(({ name }) => html("option", {}, name)));
  task.append(...model.tasks.filter((name) => name !== "review").map((name) => html("option", {}, name)));
  example.addEventListener("change", showExample);
  for (const control of [task, calibrated]) control.addEventListener("change", () => refresh());
  threshold.addEventListener("input", () => {
    calibrated.checked = false;
    refresh(30);
  });
  showExample();
} catch (error) {
  results.replaceChildren(note(`${error.message}. Reload the page to try again.`, "error"));
}
