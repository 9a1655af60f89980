// Draws a function's graph as its syntax tree, with other edges on top and the pointer's heat on it.

import { html, percent, svg } from "./dom.js";

const EDGE_COLOURS = {
  "last-write": "#2f7ae5",
  "same-variable": "#1a9850",
  "control-flow": "#c77700",
  "computed-from": "#9a4fd1",
};
const [ROW, HEIGHT, LETTER, GAP, MARGIN] = [50, 22, 7.3, 8, 22];
const [ZOOM_STEP, LEAST_ZOOM, MOST_ZOOM] = [1.4, 0.02, 3];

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

function drawNode({ node, x, y, width }, isPicked, onclick) {
  const isSite = node.pointer !== undefined;
  const about = [`${node.type} ${node.label}`, isSite && `the bug is here: ${percent(node.pointer)}`, ...node.features];
  return svg(
    "g",
    { class: `${isSite ? "site" : node.label ? "" : "syntax"} ${isPicked ? "picked" : ""}`, onclick, "--heat": `${55 * Math.sqrt(node.pointer ?? 0)}%` },
    svg("title", {}, about.filter(Boolean).join("\n")),
    svg("rect", { x: x - width / 2, y: y - HEIGHT / 2, width, height: HEIGHT, rx: 6 }),
    svg("text", { x, y: y + 4 }, caption(node)),
    node.pointer >= 0.01 && svg("text", { class: "probability", x, y: y + HEIGHT + 4 }, percent(node.pointer)),
  );
}

const drawBranch = (a, b) =>
  svg("path", { class: "branch", d: `M${a.x} ${a.y}C${a.x} ${b.y - 18} ${b.x} ${a.y + 18} ${b.x} ${b.y}` });

function drawArc(a, b, type, isPicked) {
  const bend = Math.max(a.y, b.y) + Math.min(64, 24 + Math.abs(a.x - b.x) / 10);
  return svg("path", { class: isPicked ? "picked" : "", "--edge": EDGE_COLOURS[type], d: `M${a.x} ${a.y}Q${(a.x + b.x) / 2} ${bend} ${b.x} ${b.y}` });
}

export class GraphView {
  constructor(root) {
    this.title = root.querySelector("h2");
    this.canvas = root.querySelector(".canvas");
    this.zoom = 1;
    const onClick = (id, zoom) => root.querySelector(id).addEventListener("click", () => this.graph && this.zoomTo(zoom()));
    onClick("#zoom-in", () => this.zoom * ZOOM_STEP);
    onClick("#zoom-out", () => this.zoom / ZOOM_STEP);
    onClick("#zoom-fit", () => Math.min(this.canvas.offsetWidth / this.size[0], this.canvas.offsetHeight / this.size[1]) * 0.99);
    this.toggles = new Map();
    for (const [type, colour] of Object.entries(EDGE_COLOURS)) {
      const toggle = html("input", { type: "checkbox", onchange: () => this.graph && this.draw() });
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
    Object.assign(this, { graph, boxes: layOut(graph), picked: undefined });
    this.placed = this.boxes.filter((box) => box.x !== undefined);
    this.size = [this.boxes[0].span + 2 * MARGIN, Math.max(...this.placed.map((box) => box.y)) + 2 * MARGIN];
    const points = graph.nodes.some((node) => node.pointer !== undefined);
    const help = `${graph.nodes.length} nodes. ${points ? "Red is where the model points. " : ""}Click a node for its edges.`;
    this.title.replaceChildren(html("b", {}, "Graph of ", html("code", {}, graph.function)), html("span", { class: "faint" }, ` ${help}`));
    this.draw();
    const hottest = this.placed.reduce((best, box) => ((box.node.pointer ?? 0) > (best.node.pointer ?? 0) ? box : best));
    this.centre(hottest.x, hottest.y);
  }

  /** The picked node shows its edges of every type. */
  draw() {
    const { boxes, placed, picked, canvas, size } = this;
    const isPicked = ({ src, dst }) => boxes[src] === picked || boxes[dst] === picked;
    const isDrawn = (edge) => [edge.src, edge.dst].every((end) => boxes[end].x !== undefined) && this.toggles.has(edge.type);
    const arcs = this.graph.edges.filter((edge) => isDrawn(edge) && (this.toggles.get(edge.type).checked || isPicked(edge)));
    const pick = (box) => () => {
      this.picked = box === picked ? undefined : box;
      this.draw();
    };
    const [width, height] = size.map((length) => length * this.zoom);
    const { scrollLeft, scrollTop } = canvas;
    canvas.replaceChildren(
      svg(
        "svg",
        { class: picked ? "has-pick" : "", role: "img", "aria-label": `Graph of ${this.graph.function}`, viewBox: `0 0 ${size.join(" ")}`, width, height },
        placed.map((box) => box.children.map((child) => drawBranch(box, child))),
        arcs.map((edge) => drawArc(boxes[edge.src], boxes[edge.dst], edge.type, isPicked(edge))),
        placed.map((box) => drawNode(box, box === picked, pick(box))),
      ),
    );
    canvas.scrollTo(scrollLeft, scrollTop);
  }

  centre(x, y) {
    this.canvas.scrollTo(x * this.zoom - this.canvas.clientWidth / 2, y * this.zoom - this.canvas.clientHeight / 2);
  }

  zoomTo(zoom) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
    const middle = [scrollLeft + clientWidth / 2, scrollTop + clientHeight / 2].map((at, axis) => Math.min(at / this.zoom, this.size[axis]));
    this.zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom));
    this.draw();
    this.centre(...middle);
  }
}
