// One item: its images, its truth, and each model's replies.

const dialog = byId("item");
const itemWith = (key) => items.find((item) => item.key === key);

function imageFigure(number, label) {
  const [name, address] = pictures[number];
  const zoom = () => dialog.classList.toggle("zoomed");
  const caption = el("figcaption", label && [el("b", label), ` ${name} `]);
  // A file that was sent to someone else has left its originals behind, so the link waits until this one has loaded.
  const link = () => caption.append(el("a", { href: address, target: "_blank" }, "Open the original"));
  if (address) el("img", { src: address, onload: link });
  return el("figure", el("button", { onclick: zoom, ariaLabel: `Enlarge ${name}` }, picture(number)), caption);
}

// The letters as this reply saw them. One that has no option's text stands for the image in its place.
function offered(item, reply) {
  const letters = questions[reply.question][2];
  const each = letters.map(([shown, own]) => {
    const image = item.images[own.charCodeAt(0) - "A".charCodeAt(0)];
    const meaning = item.options?.[own] ?? (image !== undefined && picture(image));
    return el(shown === reply.value ? "li.chosen" : "li", el("b", shown), meaning, own === item.truth && el("small.right", "truth"));
  });
  return letters.length > 0 && el("ol.offered", each);
}

function request(item, reply) {
  const [parts, prefill] = questions[reply.question];
  const content = parts.map((part) => (typeof part === "string" ? part : part < item.images.length && picture(item.images[part])));
  const turns = [...preambles[reply.preamble], ["user", content], ...(prefill ? [["start of the reply", prefill]] : [])];
  return turns.map(([role, said]) => [el("h4", role), el("pre.request", said)]);
}

function replyView(item, reply) {
  const read = reply.rule ? `Read as ${valueText(reply.value)} (rule: ${reply.rule}).` : `Unreadable: ${reply.reason}.`;
  const sent = el("details", el("summary", "The request"));
  sent.addEventListener("toggle", () => sent.append(...nodes(request(item, reply))), { once: true });
  return el(
    "div.reply",
    el("h4", reply.about ? `Reply (${reply.about.replace(/([a-z])(\d)/, "$1 $2")})` : "Reply"),
    offered(item, reply),
    reply.reasoning && [el("h4", "Reasoning"), el("pre", reply.reasoning)],
    el("pre.text", reply.text),
    reply.tokens && el("p.note", reply.tokens.map(([token, share]) => `“${token}” ${percent(share)}`).join(", ")),
    el(reply.rule ? "p.note" : "p.note.wrong", read),
    sent,
  );
}

const notes = (answer) => answer.notes?.map(([name, text]) => el("p.note", { title: name }, text));

function answerView(item, answer, model) {
  return el(
    "article.answer",
    el("h3", modelName(model)),
    el("p.value", verdict(answer, item)),
    answer.why && answer.replies.length !== 1 && el("p.note", answer.why),
    !item.row && notes(answer),
    el("div.replies", answer.replies.map((reply) => replyView(item, reply))),
  );
}

// Where a row is scored in parts, such as a rubric's attributes, they are shown together.
function partsTable(item) {
  const rows = items
    .filter((part) => part.row === item.row)
    .map((part) =>
      el(
        part === item ? "tr.strong" : "tr",
        el("th", { scope: "row" }, part.subset),
        el("td", valueText(part.truth, part)),
        part.answers.map((answer) => el("td", verdict(answer, part), notes(answer))),
      ),
    );
  const head = el("tr", el("th"), el("th", "Truth"), models.map((_, model) => el("th", modelName(model))));
  return el("div.table.scrolls.parts", { tabIndex: 0 }, el("table", el("thead", head), el("tbody", rows)));
}

function subjectView(item) {
  const asked = new Set(item.answers.flatMap((answer) => answer.replies.slice(0, 1)).map((reply) => reply.question));
  const [parts, , letters] = questions[[...asked][0]] ?? [[], null, []];
  const several = item.images.length > 1;
  const label = (place) => (several ? (!item.options && letters[place]?.[1]) || `Image ${place + 1}` : "");
  const prompt = parts.map((part) => (typeof part === "string" ? part : several ? ` [${item.options || !letters.length ? label(part) : "image"}]` : "")).join("").trim();
  return el(
    "div.subject",
    item.images.length > 0 && el("div.images", item.images.map((number, place) => imageFigure(number, label(place)))),
    el(
      "aside",
      item.truth !== undefined && el("div.truth", el("h4", truthName), el("p.value", valueText(item.truth, item))),
      prompt && [el("h4", asked.size > 1 ? "The first model's prompt" : "Prompt"), el("pre", prompt)],
      item.fields.length > 0 && [el("h4", "Its row"), el("dl.fields", item.fields.map(([name, text]) => [el("dt", name), el("dd", text)]))],
    ),
  );
}

// `listed` is what the list holds, which the arrows go through.
function drawItem(item, listed) {
  if (!item) return dialog.close();
  const place = listed.indexOf(item);
  const step = (id, label, sign, to) => {
    const go = () => choose({ item: listed[to].key, page: Math.floor(to / PAGE_SIZE) + 1 }, { replace: true });
    return el("button", { id, ariaLabel: label, disabled: place < 0 || !listed[to], onclick: go }, sign);
  };
  const focused = dialog.contains(document.activeElement) && document.activeElement.id;
  dialog.replaceChildren(
    ...nodes(
      el(
        "header",
        el("h2", { id: "item-name" }, item.name, tags(item)),
        place >= 0 && el("small", `${thousands(place + 1)} of ${thousands(listed.length)}`),
        step("previous", "Previous item", "←", place - 1),
        step("next", "Next item", "→", place + 1),
        el("button", { id: "close", onclick: () => dialog.close() }, "Close"),
      ),
      subjectView(item),
      item.row && partsTable(item),
      el("div.answers", item.answers.map((answer, model) => answerView(item, answer, model))),
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  (focused && byId(focused)?.disabled === false ? byId(focused) : byId("close")).focus();
}

dialog.addEventListener("close", async () => {
  const { item, page = "" } = chosen();
  if (dialog.open || item === undefined) return;
  // Closing undoes the step that opened it, so that Back doesn't open it again.
  if (history.state?.openedItem) {
    history.back();
    await new Promise((done) => addEventListener("hashchange", done, { once: true }));
  }
  choose({ item: "", page }, { replace: true });
  // From a chart the reader stays at the chart. From the list, they come back to where the arrows took them.
  if (!document.activeElement.matches(".chart")) byId(`row-${itemWith(item)?.number}`)?.focus();
});
dialog.addEventListener("keydown", (event) => {
  const plain = !event.altKey && !event.metaKey && !event.target.closest(".scrolls");
  if (plain) byId({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click();
});
