// Draws what the address says, now and whenever it changes.

const drawnList = remembered((state) => drawList(state));

function draw() {
  const { item, ...state } = settled(chosen());
  drawItem(itemWith(item), drawnList(state));
}

function goTo(id) {
  byId(id).scrollIntoView();
  byId(id).focus({ preventScroll: true });
}

// The sections' links leave the address alone, since it holds the filters.
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.hash) return;
  event.preventDefault();
  goTo(event.target.hash.slice(1));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || dialog.open || event.target.matches("input")) return;
  event.preventDefault();
  goTo("items");
  filters.elements.search.focus();
});
addEventListener("hashchange", draw);
addEventListener("pageshow", draw);

byId("pictures").textContent = [
  items.some((item) => typeof item.truth === "number" && item.answers.some((answer) => answer.aside)) && standardScores,
  copies < pictures.length && `This file holds copies of ${thousands(copies)} of the ${counted(pictures.length, "image")}.`,
  pictures.some(([, address], number) => address && !byId(`copy-${number}`)) && "The others are shown from their own files, while those stay in place.",
].filter(Boolean).join(" ");
prepareFilters();
document.querySelectorAll(".chart").forEach(prepareChart);
draw();
if (location.hash.includes("=")) byId("items").scrollIntoView();
