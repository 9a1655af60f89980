// Draws a function's graph as its syntax tree, with other edges on top and the pointer's heat on it.

import { html, percent, svg } from "./dom.js";

const EDGE_COLOURS = {
  "last-write": "#2f7ae5",
  "same-variable": "#1a9850",
  "control-flow": "#c77700",
  "computed-from": "#9a4fd1",
};
const [ROW, HEIGHT, LETTER, GAP, MARGIN] = [50, 22, 7.3, 8, 22];

const caption = (node) => {
  const letters = [...(node.label || node.type)];
  return letters.length > 16 ? `${letters.slice(0, 15).join("")}…` : letters.join("");
};

/** Gives each node of the tree its width and centre. Nodes that a task adds are not in the tree. */
function layOut({ nodes, edges }) {
  const boxes = nodes.map((node) => ({ node, children: [], width: [...caption(node)].length * LETTER + 14 }));
  for (const { src, dst, type } of edges) if (type === "first-child" || type === "child") boxes[src].children.push(boxes[dst]);
  const spanOf = (children) => children.reduce((sum, child) => sum + child.span, 0);
  for (const box of boxes.toReversed()) box.span = Math.max(box.width + GAP, spanOf(box.children));
  const place = (box, left, depth) => {
    Object.assign(box, { x: left + box.span / 2, y: MARGIN + depth * ROW });
    left += (box.span - spanOf(box.children)) / 2;
    for (const child of box.children) {
      place(child, left, depth + 1);
      left += child.span;
    }
  };
  place(boxes[0], MARGIN, 0);
  return boxes;
}

function drawNode({ node, x, y, width }) {
  const isSite = node.pointer !== undefined;
  const about = [`${node.type} ${node.label}`, isSite && `the bug is here: ${percent(node.pointer)}`, ...node.features];
  return svg(
    "g",
    { class: isSite ? "site" : node.label ? "" : "syntax", "--heat": `${55 * Math.sqrt(node.pointer ?? 0)}%` },
    svg("title", {}, about.filter(Boolean).join("\n")),
    svg("rect", { x: x - width / 2, y: y - HEIGHT / 2, width, height: HEIGHT, rx: 6 }),
    svg("text", { x, y: y + 4 }, caption(node)),
    node.pointer >= 0.01 && svg("text", { class: "probability", x, y: y + HEIGHT + 4 }, percent(node.pointer)),
  );
}

const drawBranch = (a, b) =>
  svg("path", { class: "branch", d: `M${a.x} ${a.y}C${a.x} ${b.y - 18} ${b.x} ${a.y + 18} ${b.x} ${b.y}` });

function drawArc(a, b, type) {
  const bend = Math.max(a.y, b.y) + Math.min(64, 24 + Math.abs(a.x - b.x) / 10);
  return svg("path", { "--edge": EDGE_COLOURS[type], d: `M${a.x} ${a.y}Q${(a.x + b.x) / 2} ${bend} ${b.x} ${b.y}` });
}

export class GraphView {
  constructor(root) {
    this.title = root.querySelector("h2");
    this.canvas = root.querySelector(".canvas");
    this.toggles = new Map();
    for (const [type, colour] of Object.entries(EDGE_COLOURS)) {
      const toggle = html("input", { type: "checkbox", onchange: () => this.graph && this.show(this.graph) });
      toggle.checked = type === "last-write";
      this.toggles.set(type, toggle);
      root.querySelector("#edge-types").append(html("label", { "--edge": colour }, toggle, ` ${type}`));
    }
  }

  clear(reason) {
    this.graph = null;
    this.title.replaceChildren("Graph");
    this.canvas.replaceChildren(html("p", { class: "faint" }, reason));
  }

  show(graph) {
    this.graph = graph;
    const boxes = layOut(graph);
    const placed = boxes.filter((box) => box.x !== undefined);
    const arcs = graph.edges.filter(({ type }) => this.toggles.get(type)?.checked);
    const points = graph.nodes.some((node) => node.pointer !== undefined);
    this.title.replaceChildren(
      html("b", {}, "Graph of ", html("code", {}, graph.function)),
      html("span", { class: "faint" }, ` ${graph.nodes.length} nodes, ${graph.edges.length} edges${points ? "; red is where the model points" : ""}`),
    );
    this.canvas.replaceChildren(
      svg(
        "svg",
        { role: "img", "aria-label": `Graph of ${graph.function}`, width: boxes[0].span + 2 * MARGIN, height: Math.max(...placed.map((box) => box.y)) + 2 * MARGIN },
        placed.map((box) => box.children.map((child) => drawBranch(box, child))),
        arcs.map(({ src, dst, type }) => drawArc(boxes[src], boxes[dst], type)),
        placed.map(drawNode),
      ),
    );
    const hottest = placed.reduce((best, box) => ((box.node.pointer ?? 0) > (best.node.pointer ?? 0) ? box : best));
    this.canvas.scrollTo(hottest.x - this.canvas.clientWidth / 2, hottest.y - this.canvas.clientHeight / 2);
  }
}
