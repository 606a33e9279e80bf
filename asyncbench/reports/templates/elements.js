// The page's data, and the small elements that the list and the item view share.

const byId = (id) => document.getElementById(id);

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const data = await unpack(byId("data").textContent);
const { items, models, questions, preambles, pictures, charts, groups, standardScores, truthName, inSections } = data;
items.forEach((item, number) => {
  item.number = number;
  item.labels = [item.subset !== "all" && item.subset, item.groups.join(" vs ")].filter(Boolean);
});
const withTruths = items.some((item) => item.truth !== undefined);

// Control characters, and the marks that reorder what follows them, are spelt out.
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// All text reaches the page through here, as text nodes, so none of it can become markup.
function nodes(...children) {
  return children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : printable(child)));
}

// As in el("p.note", { title: "…" }, "text"). Children that are false or empty are left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...nodes(children));
  return element;
}

const thousands = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
const modelName = (model) => [el("span.dot", { style: `background: ${models[model][1]}` }), models[model][0]];

function valueText(value, item) {
  if (typeof value === "number") return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
  if (item?.groups.length === 2 && ["A", "B"].includes(value)) return item.groups[value === "A" ? 0 : 1];
  return item?.options?.[value] && item.options[value] !== value ? `${value}. ${item.options[value]}` : value;
}

const STATUSES = { unparsed: "unreadable", pending: "no reply yet", absent: "not asked" };

// What a model made of an item, with a sign where it can be right or wrong.
function verdict({ value, status, right, aside }, item, longest = Infinity) {
  return [
    value === undefined ? el("span.unread", STATUSES[status] ?? status) : clipped(valueText(value, item), longest),
    right !== undefined && [" ", right ? el("span.right", { title: "right" }, "✓") : el("span.wrong", { title: "wrong" }, "✗")],
    aside && el("span.aside", aside),
  ];
}

const clipped = (text, longest) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);

// The page's own copy, or else the original if it is still where it was.
function picture(number) {
  const [name, address] = pictures[number];
  const copy = byId(`copy-${number}`);
  const absent = el("span.absent", "Not in this file");
  if (!copy && !address) return absent;
  const image = el("img", { alt: name, loading: copy ? "eager" : "lazy", decoding: "async", onerror: () => image.replaceWith(absent) });
  image.src = copy ? `data:image/webp;base64,${copy.textContent}` : address;
  return image;
}

const tags = (item) => item.labels.map((label) => el("span.tag", label));

// The address holds all that is chosen, and everything is drawn from it. So Back, Reload and a link all work.
// It holds names and keys, never positions, which would mean something else in another report.
const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressWith(changes) {
  const entries = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value !== "");
  return `#${new URLSearchParams(entries).toString() || "page=1"}`;
}

function choose(changes, { replace = false } = {}) {
  if (replace) history.replaceState(history.state, "", addressWith(changes));
  else history.pushState({ openedItem: "item" in changes }, "", addressWith(changes));
  draw();
}
