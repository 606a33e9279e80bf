// The list of items: searching, filtering, sorting and paging.

const filters = byId("filters");
const NO_FILTERS = { show: "", model: "", subset: "", group: "", mark: "", page: "" };

const copies = document.querySelectorAll("[id^=copy-]").length;
const thumbs = copies || pictures.some(([, address]) => address) ? 1 + items.some((item) => item.images.length > 1) : 0;
// With no truth to set the answers against, the images are what there is to look at.
const gallery = thumbs > 0 && !withTruths;
const PAGE_SIZE = gallery ? 60 : 25;

const KINDS = {
  wrong: ["Wrong answers", (answer) => answer.right === false],
  rotated: ["Wrong in any rotation", (answer) => answer.rotations < 1],
  unreadable: ["Unreadable answers", (answer) => answer.replies.some((reply) => reply.reason) || answer.status === "unparsed"],
  failed: ["Failed", (answer) => answer.status === "failed"],
  pending: ["No reply yet", (answer) => answer.status === "pending"],
  absent: ["Not asked", (answer) => answer.status === "absent"],
};

const numeric = (value) => (typeof value === "number" ? value : undefined);
const viewOf = (item, model) => (model < 0 ? item : item.answers[model]);
const missOf = (item, model) => viewOf(item, model).miss;
const ratingOf = (item, model) => numeric(viewOf(item, model).value);

// Each gives an item's number to sort by, highest first. Items that have none come last.
const ORDERS = {
  worst: ["Furthest from the truth", missOf],
  best: ["Closest to the truth", (item, model) => -missOf(item, model)],
  split: ["Models disagree most", (item) => item.split],
  high: ["Highest ratings", ratingOf],
  low: ["Lowest ratings", (item, model) => -ratingOf(item, model)],
  data: [inSections ? "Best first" : "Order in the data", (item) => -item.number],
  name: ["Name", (item) => -nameRanks()[item.number]],
  truthHigh: ["Highest truths", (item) => numeric(item.truth)],
  truthLow: ["Lowest truths", (item) => -numeric(item.truth)],
};

// Remembers its last answer, so that turning a page or opening an item repeats no search and no sort.
function remembered(compute) {
  let last;
  return (...values) => {
    const key = JSON.stringify(values);
    if (last?.key !== key) last = { key, answer: compute(...values) };
    return last.answer;
  };
}

const nameRanks = remembered(() => {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const ranks = [];
  items.toSorted((a, b) => compare(a.name, b.name)).forEach((item, rank) => (ranks[item.number] = rank));
  return ranks;
});

const sorted = remembered((order, model) => {
  const keys = items.map((item) => ORDERS[order][1](item, model)).map((key) => (Number.isFinite(key) ? key : -Number.MAX_VALUE));
  return items.toSorted((a, b) => keys[b.number] - keys[a.number]);
});

// For each item: 2 if its name has the text, 1 if anything else of it does, and otherwise 0.
let lastSearch = { text: "", hits: items.map(() => 2) };
const found = remembered((text) => {
  if (!text) return items.map(() => 2);
  // As more is typed, only what was found before can still be found.
  const isOut = (item) => !lastSearch.hits[item.number] && text.includes(lastSearch.text);
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const holds = (part) => typeof part === "string" && pattern.test(part);
  const asked = questions.map(([parts]) => parts.some(holds));
  const said = (reply) => asked[reply.question] || holds(reply.text) || holds(reply.reason) || holds(reply.reasoning);
  const mentions = (item) =>
    item.fields.some(([, value]) => holds(value)) || item.answers.some((answer) => holds(answer.why) || answer.replies.some(said));
  const isNamed = (item) => holds(item.name) || holds(item.key) || item.labels.some(holds);
  lastSearch = { text, hits: items.map((item) => (isOut(item) ? 0 : isNamed(item) ? 2 : Number(mentions(item)))) };
  return lastSearch.hits;
});

const subsets = [...new Set(items.map((item) => item.subset))];
const markName = (chart, mark) => `${chart.title}: ${mark[3]}`;

function markedBy(name) {
  const mark = charts.flatMap((chart) => chart.marks.filter((mark) => mark[3] && markName(chart, mark) === name))[0];
  return mark && new Set(mark[2]);
}

function fill(name, choices) {
  const select = filters.elements[name];
  select.append(...choices.map(([value, label]) => el("option", { value }, label)));
  select.parentElement.hidden = choices.length < (name === "subset" || name === "model" ? 3 : 2);
}

function prepareFilters() {
  const kinds = Object.entries(KINDS).filter(([, [, test]]) => items.some((item) => item.answers.some(test)));
  const orders = Object.entries(ORDERS).filter(([name, [, key]]) => name === "name" || items.some((item) => Number.isFinite(key(item, -1))));
  const first = inSections ? "data" : groups.length && "high";
  orders.sort(([a], [b]) => (b === first) - (a === first));
  fill("show", [["", "All items"], ...kinds.map(([name, [label]]) => [name, label])]);
  fill("model", [["", "All models"], ...models.map(([name]) => [name, name])]);
  fill("subset", [["", "All subsets"], ...subsets.map((name) => [name, name])]);
  fill("group", [["", "All groups"], ...groups.map((name) => [name, name])]);
  fill("sort", orders.map(([name, [label]]) => [name, label]));
  filters.hidden = false;
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("input", ({ target: { name, value } }) => {
    // A search is one step of the history, however many letters it has.
    choose({ [name]: value, page: "" }, { replace: name === "search" && "search" in chosen() });
  });
  byId("rows").classList.toggle("gallery", gallery);
  byId("rows").style = `--cells: ${models.length + withTruths}; --thumbs: ${thumbs}`;
}

// Sets each control from the address, and reads back what it took, so that the two can't disagree.
function settled(state) {
  for (const control of filters.elements) {
    const value = state[control.name] ?? "";
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  return { ...state, ...Object.fromEntries(new FormData(filters)) };
}

function rowView(item) {
  const cell = (label, content, miss = 0) => el("span.cell", { style: `--miss: ${Math.min(0.5, miss)}` }, el("small", label), content);
  const open = (event) => event.ctrlKey || event.metaKey || (event.preventDefault(), choose({ item: item.key }));
  return el(
    "a.row",
    { id: `row-${item.number}`, href: addressWith({ item: item.key }), onclick: open },
    el("span.thumbs", item.images.slice(0, thumbs).map(picture)),
    el("span.name", el("b", item.name), tags(item)),
    withTruths && cell(truthName, clipped(valueText(item.truth, item) ?? "", 40)),
    item.answers.map((answer, model) => cell(models[model][0], verdict(answer, item, 40), answer.miss)),
  );
}

function drawList(state) {
  const { show, subset, group } = state;
  const model = models.findIndex(([name]) => name === state.model);
  const [hits, mark] = [found(state.search.trim()), state.mark && markedBy(state.mark)];
  const passes = (item) =>
    (!subset || item.subset === subset) &&
    (!group || item.groups.includes(group)) &&
    (!mark || mark.has(item.number)) &&
    (!show || (model >= 0 ? [item.answers[model]] : item.answers).some(KINDS[show][1]));
  const withHit = (hit) => sorted(state.sort, model).filter((item) => hits[item.number] === hit);
  const matching = withHit(2).concat(withHit(1));
  const listed = matching.filter(passes);

  const hidden = state.search.trim() ? matching.length - listed.length : 0;
  const count = listed.length === items.length ? counted(items.length, "item") : `${thousands(listed.length)} of ${counted(items.length, "item")}`;
  byId("count").replaceChildren(
    ...nodes(count, mark && `, from the chart “${state.mark}”`, ".", hidden && ` The filters hide ${thousands(hidden)} that the search found.`),
  );
  const escape = (label, changes) => el("button", { onclick: () => (choose(changes), byId("items").focus({ preventScroll: true })) }, label);
  byId("escapes").replaceChildren(...nodes(hidden ? escape("Show them", NO_FILTERS) : mark && escape("Clear", { mark: "", page: "" })));

  const pages = Math.max(1, Math.ceil(listed.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, parseInt(state.page) || 1));
  const heads = [withTruths && truthName, ...models.map((_, number) => modelName(number))].map((head) => head && el("span.cell", head));
  const section = (item, before) => inSections && state.sort === "data" && item.groups[0] !== before?.groups[0] && el("h3.section", item.groups[0]);
  const rows = listed.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((item, place, shown) => [section(item, shown[place - 1]), rowView(item)]);
  byId("rows").replaceChildren(...nodes(rows.length && el("div.row.head", { ariaHidden: "true" }, el("span.thumbs"), el("span", "Item"), heads), rows));
  const turn = (label, to) => el("button", { disabled: to < 1 || to > pages, onclick: () => (choose({ page: to }), goTo("items")) }, label);
  byId("pages").replaceChildren(...nodes(pages > 1 && [turn("Previous page", page - 1), `Page ${thousands(page)} of ${thousands(pages)}`, turn("Next page", page + 1)]));
  return listed;
}
