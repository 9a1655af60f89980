// Sends the editor's text to the server as it changes, and shows what comes back.

import { call } from "./api.js";
import { counted, labelsCard, note, repairCard, show } from "./cards.js";
import { html } from "./dom.js";
import { keep, kept } from "./draft.js";
import { Editor } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { GraphView } from "./graph.js";

const TYPING_PAUSE_MS = 250;
const EVERY_LINE = [1, 2 ** 32 - 1];
/** A repair below this would show as 0.0%. */
const LEAST_SHOWN = 0.001;

const element = (id) => document.getElementById(id);
const [example, task, threshold, calibrated, compare, results] = ["example", "task", "threshold", "calibrated", "compare", "results"].map(element);
const graphView = new GraphView(element("graph"));
const editor = new Editor(element("editor"), { onEdit: keepAndRefresh, onMove: followCaret });
const before = new Editor(element("before"), { onEdit: keepAndRefresh, onMove: () => {} });

let model;
/** Cancels the requests for text that has changed since. */
let current = new AbortController();
/** The line that the graph was last asked for. */
let graphLine;

async function review(signal) {
  // With no earlier version, all of it is new code, as in a pull request that adds a file.
  const change = compare.checked ? { base_source: before.text } : { changed_lines: [EVERY_LINE] };
  const request = { files: [{ path: "playground.py", source: editor.text, ...change }] };
  if (!calibrated.checked) Object.assign(request, { min_confidence: threshold.value / 100, rules: model.rules.map((rule) => rule.name) });
  const [file] = (await call("v1/review", request, signal)).files;
  if (file.error) throw new Error(file.error.message);
  const cards = [
    ...file.findings.map((finding) => repairCard(finding, editor)),
    ...file.skipped.map((skipped) => note(`${skipped.function ?? "Code outside functions"} was skipped: ${skipped.message}`, "error")),
    ...(file.warnings ?? []).map((warning) => note(`Line ${warning.line}: ${warning.message}`)),
    note(summary(file), "faint summary"),
  ];
  return { cards, marks: file.findings };
}

function summary({ findings, functions, skipped }) {
  const found = counted(findings.length, compare.checked ? "new finding" : "finding");
  if (functions) return `${found} in ${counted(functions, "function")}.`;
  if (skipped.length) return `${found}. No function could be read.`;
  return editor.text.trim() ? `There is no function here, so the text was read as a script: ${found}.` : "There is no code to read yet.";
}

/** A task takes one function: the one that the graph shows, with what the graph knows of the rest. */
async function predict({ function: name, region, context }, signal) {
  const [start, end] = editor.range(region);
  // Blank lines and spaces stand in for the text before it, so that positions stay the same.
  const source = editor.text.slice(0, start).replace(/[^\n\t]/gu, " ") + editor.text.slice(start, end);
  const [result] = (await call("v1/predict", { task: task.value, top_k: 4, inputs: [{ source, context }] }, signal)).results;
  if (result.error) throw new Error(result.error.message);
  const repairs = (result.label === "buggy" && result.repairs?.filter(({ confidence }) => confidence >= LEAST_SHOWN)) || [];
  const cards = repairs.map((repair) => repairCard({ ...repair, function: name }, editor));
  return { cards: [labelsCard(name, [result, ...result.alternatives]), ...cards], marks: repairs.slice(0, 1) };
}

async function analyse(signal) {
  const reviewing = task.value === "review";
  const graphTask = reviewing ? ["review", "repair", "variable-misuse-repair"].find((name) => model.tasks.includes(name)) : task.value;
  graphLine = editor.caretLine;
  const graph = call("v1/graph", { task: graphTask ?? model.tasks[0], source: editor.text, line: graphLine }, signal);
  const drawn = graph.then((graph) => graphView.show(graph), (error) => signal.aborted || graphView.clear(error.message));
  const answer = reviewing ? await review(signal) : await predict(await graph, signal);
  await drawn;
  return answer;
}

const failure = (error, retry) => [note(error.message, "error"), html("button", { class: "retry", onclick: retry }, "Try again")];

function refresh(delay = 0) {
  current.abort();
  const { signal } = (current = new AbortController());
  const reviewing = task.value === "review";
  element("review-controls").hidden = !reviewing;
  element("before").hidden = !reviewing || !compare.checked;
  element("threshold-value").value = calibrated.checked ? "" : `${threshold.value}%`;
  results.setAttribute("aria-busy", "true");
  setTimeout(async () => {
    if (signal.aborted || !model) return;
    const { cards, marks } = await analyse(signal).catch((error) => ({ cards: failure(error, () => refresh()), marks: [] }));
    if (signal.aborted) return;
    show(results, cards);
    editor.mark(marks);
    results.setAttribute("aria-busy", "false");
  }, delay);
}

function keepAndRefresh() {
  kept.shown ??= kept.drafts.length;
  kept.drafts[kept.shown] = { source: editor.text, before: compare.checked ? before.text : undefined, task: task.value };
  keep();
  listChoices();
  refresh(TYPING_PAUSE_MS);
}

function followCaret() {
  const [line, region] = [editor.caretLine, graphView.graph?.region];
  if (line !== graphLine && !(region?.line <= line && line <= region.end_line)) refresh(TYPING_PAUSE_MS);
}

/** The examples, and then the drafts. */
function listChoices() {
  const names = [...EXAMPLES.map(({ name }) => name), ...kept.drafts.map((_, index) => `Your code ${index + 1}`)];
  example.append(...names.slice(example.length).map((name) => html("option", {}, name)));
  example.selectedIndex = kept.shown === null ? 0 : EXAMPLES.length + kept.shown;
}

function showChosen() {
  const chosen = [...EXAMPLES, ...kept.drafts][example.selectedIndex];
  kept.shown = example.selectedIndex < EXAMPLES.length ? null : example.selectedIndex - EXAMPLES.length;
  keep();
  editor.text = chosen.source;
  compare.checked = chosen.before !== undefined;
  before.text = chosen.before ?? "";
  task.value = model.tasks.includes(chosen.task) ? chosen.task : "review";
  refresh();
}

async function start() {
  try {
    [model] = (await call("v1/models")).models;
  } catch (error) {
    show(results, failure(error, start));
    results.setAttribute("aria-busy", "false");
    return;
  }
  element("model").textContent = `${model.name} ${model.version}`;
  task.append(...model.tasks.filter((name) => name !== "review").map((name) => html("option", {}, name)));
  listChoices();
  showChosen();
}

example.addEventListener("change", showChosen);
for (const control of [task, calibrated]) control.addEventListener("change", () => refresh());
compare.addEventListener("change", () => {
  if (!before.text) before.text = editor.text;
  refresh();
});
threshold.addEventListener("input", () => {
  calibrated.checked = false;
  refresh(30);
});
start();
