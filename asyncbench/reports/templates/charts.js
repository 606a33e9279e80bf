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

function prepareCharts() {
  const [ring, tip] = [el("span.ring"), el("div.tip")];
  const leave = () => (ring.remove(), tip.remove());
  for (const chart of document.querySelectorAll(".chart")) {
    const marks = charts[chart.dataset.chart][1];
    if (marks.length === 0) continue;
    chart.classList.add("leads");
    chart.addEventListener("mouseleave", leave);
    chart.addEventListener("mousemove", (event) => {
      const [x, y, numbers] = marks[nearest(marks, chart, event)];
      const item = numbers.length === 1 && items[numbers[0]];
      ring.className = x === null || y === null ? "ring band" : "ring";
      ring.style = `left: ${100 * (x ?? 0.5)}%; top: ${100 * (y ?? 0.5)}%; ${x === null ? "width" : y === null ? "height" : "--point"}: 100%`;
      tip.replaceChildren(...nodes(item ? [item.images.slice(0, 1).map(picture), item.name] : counted(numbers.length, "item")));
      tip.style = `left: ${Math.min(event.clientX + 16, innerWidth - 210)}px; top: ${Math.min(event.clientY + 16, innerHeight - 180)}px`;
      chart.append(ring, tip);
    });
    chart.addEventListener("click", (event) => {
      const mark = nearest(marks, chart, event);
      const numbers = marks[mark][2];
      leave();
      if (numbers.length === 1) return choose({ item: numbers[0] });
      choose({ ...NO_FILTERS, search: "", mark: `${chart.dataset.chart}-${mark}` });
      goTo("items");
    });
  }
}
