// Moving and zooming the graph, by pointer and by keyboard.

/** @type {Record<string, [number, number, number]>} A step to the right, a step down, and a zoom */
const KEYS = {
  ArrowLeft: [-1, 0, 1],
  ArrowRight: [1, 0, 1],
  ArrowUp: [0, -1, 1],
  ArrowDown: [0, 1, 1],
  "+": [0, 0, 0.8],
  "-": [0, 0, 1.25],
};

/** @param {Event} event */
function graphOf({ target }) {
  const graph = target instanceof Element && target.closest("#graph");
  return graph instanceof SVGSVGElement ? graph : null;
}

/**
 * @param {SVGSVGElement} graph
 * @param {number} right In pixels
 * @param {number} down
 * @param {number} zoom
 */
function move(graph, right, down, zoom) {
  const box = graph.viewBox.baseVal;
  const scale = graph.getScreenCTM()?.a ?? 1;
  box.x += right / scale + (box.width * (1 - zoom)) / 2;
  box.y += down / scale + (box.height * (1 - zoom)) / 2;
  box.width *= zoom;
  box.height *= zoom;
}

addEventListener("pointermove", (event) => {
  const graph = graphOf(event);
  if (graph && event.buttons === 1) move(graph, -event.movementX, -event.movementY, 1);
});
addEventListener(
  "wheel",
  (event) => {
    const graph = graphOf(event);
    if (!graph) return;
    event.preventDefault();
    move(graph, 0, 0, event.deltaY > 0 ? 1.1 : 0.9);
  },
  { passive: false },
);
addEventListener("keydown", (event) => {
  const [graph, step] = [graphOf(event), KEYS[event.key]];
  if (!graph || !step || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  move(graph, 60 * step[0], 60 * step[1], step[2]);
});

export {};
