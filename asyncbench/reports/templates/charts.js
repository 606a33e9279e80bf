// From a place in a chart to the items that it stands for.

// The number of the nearest mark. One with no x or no y spans the chart that way.
function nearest(marks, chart, event) {
  const box = chart.getBoundingClientRect();
  const gap = (share, start, length, pointer) => (share === null ? 0 : start + share * length - pointer);
  let [best, least] = [0, Infinity];
  marks.forEach(([x, y], number) => {
    const distance = Math.hypot(gap(x, box.left, box.width, event.clientX), gap(y, box.top, box.height, event.clientY));
    if (distance < least) [best, least] = [number, distance];
  });
  return best;
}

function follow(chart, mark) {
  const [, , numbers, name] = mark;
  if (chart.model && numbers.length === 1) return choose({ item: items[numbers[0]].key });
  // A bar stands for a group or a subset, which the list has a filter for.
  const filter = chart.model ? { model: chart.model, mark: markName(chart, mark) } : { [groups.length ? "group" : "subset"]: name };
  choose({ ...NO_FILTERS, search: "", ...filter });
  goTo("items");
}

function prepareChart(element) {
  const chart = charts[element.dataset.chart];
  if (chart.marks.length === 0) return;
  const [ring, tip] = [el("span.ring"), el("div.tip", { role: "status" })];
  const leave = () => (ring.remove(), tip.remove());
  let current = -1;

  function pointAt(number) {
    const [x, y, numbers, name] = chart.marks[(current = number)];
    const item = numbers.length === 1 && items[numbers[0]];
    ring.className = x === null || y === null ? "ring band" : "ring";
    ring.style = `left: ${100 * (x ?? 0.5)}%; top: ${100 * (y ?? 0.5)}%; ${x === null ? "width" : y === null ? "height" : "--point"}: 100%`;
    tip.replaceChildren(...nodes(item ? [item.images.slice(0, 1).map(picture), item.name] : [name, chart.model && `: ${counted(numbers.length, "item")}`]));
    element.append(ring, tip);
    const { right, bottom } = ring.getBoundingClientRect();
    tip.style = `left: ${Math.min(right + 4, innerWidth - 210)}px; top: ${Math.min(bottom + 4, innerHeight - 180)}px`;
  }

  Object.assign(element, { tabIndex: 0, onmouseleave: leave, onblur: leave });
  element.onmousemove = (event) => pointAt(nearest(chart.marks, element, event));
  element.onclick = (event) => (leave(), follow(chart, chart.marks[nearest(chart.marks, element, event)]));
  element.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step) pointAt(Math.max(0, Math.min(chart.marks.length - 1, current + step)));
    else if (event.key === "Enter" && current >= 0) follow(chart, chart.marks[current]);
    else return;
    event.preventDefault();
  };
}
