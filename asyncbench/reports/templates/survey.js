// One rater's way through a survey. Their order of trials and their answers are kept in the browser's storage.

const byId = (id) => document.getElementById(id);
const { cards, practice, attributes, steps, scale } = JSON.parse(atob(byId("data").textContent));
const pictures = byId("pictures").content.children;
const survey = `asyncbench ${byId("data").dataset.survey}`;
const portrait = matchMedia("(orientation: portrait)");
let state;
let choices = [];

function stored(key, value) {
  try {
    return value === undefined ? JSON.parse(localStorage.getItem(key)) : localStorage.setItem(key, JSON.stringify(value));
  } catch {
    byId("forgetful").hidden = false;
  }
}

function shuffled(list) {
  return list.map((each) => [Math.random(), each]).sort((a, b) => a[0] - b[0]).map(([, each]) => each);
}

// A trial is one question about one card. The first cards come again in the second half.
function newTrials() {
  const order = shuffled([...cards.keys()]);
  for (const card of order.slice(0, Math.min(5, Math.ceil(cards.length / 10)))) {
    order.splice(order.length - Math.floor((Math.random() * cards.length) / 2), 0, card);
  }
  const showings = [...practice.map((_, card) => ({ card, practice: true })), ...order.map((card) => ({ card }))];
  return showings.flatMap((showing) => {
    const swapped = !steps && Math.random() < 0.5;
    return attributes.map(() => ({ ...showing, swapped, answer: null }));
  });
}

function begin(rater) {
  const sitting = `s${Math.random().toString(36).slice(2, 10)}`;
  state = stored(`${survey} ${rater}`) ?? { rater, sitting, revision: 0, place: 0, trials: newTrials() };
  stored(survey, rater);
  goTo(state.place);
}

function goTo(place) {
  state.place = Math.max(0, Math.min(place, state.trials.length));
  stored(`${survey} ${state.rater}`, state);
  state.place < state.trials.length ? showTrial() : showEnd();
}

function show(screen) {
  for (const id of ["welcome", "trial", "end"]) byId(id).hidden = id !== screen;
}

function showTrial() {
  const trial = state.trials[state.place];
  const card = (trial.practice ? practice : cards)[trial.card];
  const attribute = attributes[state.place % attributes.length];
  const showing = Math.floor(state.place / attributes.length) + 1;
  const counted = state.trials.length / attributes.length - practice.length;
  byId("count").textContent = trial.practice ? `Practice ${showing} of ${practice.length}` : `${showing - practice.length} of ${counted}`;
  byId("back").disabled = state.place === 0;
  byId("text").textContent = card.text;
  byId("question").textContent = !attribute ? "" : steps ? `Rate its ${attribute}` : `Which is higher in ${attribute}?`;
  const images = (trial.swapped ? card.images.toReversed() : card.images).map((number) => document.importNode(pictures[number]));
  for (const image of images) image.onerror = () => image.isConnected && (byId("text").textContent = "This image can't be shown. Skip it.");
  byId("stage").replaceChildren(...images);

  // A winner is saved as the image's letter in the data, whichever side it was shown on.
  const [first, second] = trial.swapped ? "BA" : "AB";
  choices = steps?.map(([value, key]) => ({ value, label: `${value}`, key, hint: key === `${value}` ? "" : key.toUpperCase() })) ?? [
    { value: first, label: portrait.matches ? "Top" : "Left", key: "arrowleft", hint: "←" },
    { value: "tie", label: "The same", key: "arrowdown", hint: "↓" },
    { value: second, label: portrait.matches ? "Bottom" : "Right", key: "arrowright", hint: "→" },
  ];
  if (!steps) images.forEach((image, side) => (image.onclick = () => answer([first, second][side])));
  byId("choices").replaceChildren(...choices.map((choice) => button(choice, trial.answer)));
  show("trial");
}

function button({ value, label, hint }, chosen) {
  const element = Object.assign(document.createElement("button"), { value, onclick: () => answer(value) });
  element.append(label, Object.assign(document.createElement("kbd"), { textContent: hint }));
  element.setAttribute("aria-pressed", value === chosen);
  return element;
}

function answer(value) {
  if (![...byId("stage").children].every((image) => image.naturalWidth)) return; // Nobody rates what they haven't seen.
  state.trials[state.place].answer = value;
  state.revision++;
  goTo(state.place + 1);
}

function showEnd() {
  const counted = state.trials.filter((trial) => !trial.practice);
  const answered = counted.filter((trial) => trial.answer !== null).length;
  byId("thanks").textContent = `${state.place < state.trials.length ? "Paused" : "Thank you"}, ${state.rater}`;
  byId("tally").textContent = `You have answered ${answered} of ${counted.length} questions.`;
  byId("save").disabled = !answered;
  show("end");
}

// An apostrophe keeps a spreadsheet from running text as a formula.
function cell(value) {
  return typeof value === "string" ? `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"` : (value ?? "");
}

// Of the files that share a `sitting`, only the one with the highest `revision` is read.
function save() {
  const about = { ...(scale && { scale }), sitting: state.sitting, revision: state.revision };
  const columns = attributes.map((attribute) => (steps ? (attribute ?? "score") : "winner"));
  const rows = [["rater", ...Object.keys(cards[0].cells), ...columns, ...Object.keys(about)]];
  for (let place = practice.length * attributes.length; place < state.trials.length; place += attributes.length) {
    const answers = state.trials.slice(place, place + attributes.length).map((trial) => trial.answer);
    const { cells } = cards[state.trials[place].card];
    if (answers.some((each) => each !== null)) rows.push([state.rater, ...Object.values(cells), ...answers, ...Object.values(about)]);
  }
  const file = new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell)}\r\n`)], { type: "text/csv" });
  const download = `ratings-${state.rater.replace(/[^\p{L}\p{N}]+/gu, "-")}-${state.sitting}.csv`;
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download }).click();
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  begin(byId("name").value.trim());
};
byId("back").onclick = () => goTo(state.place - 1);
byId("skip").onclick = () => goTo(state.place + 1);
byId("pause").onclick = showEnd;
byId("save").onclick = save;
byId("return").onclick = () => goTo(Math.min(state.place, state.trials.length - 1));
byId("other").onclick = () => {
  stored(survey, null);
  byId("name").value = "";
  show("welcome");
};
portrait.onchange = () => byId("trial").hidden || showTrial();
// The same page may be open in two tabs, and the one left behind must not undo the other's answers.
onstorage = (event) => {
  if (event.key !== `${survey} ${state?.rater}` || !event.newValue) return;
  state = JSON.parse(event.newValue);
  if (byId("welcome").hidden) state.place < state.trials.length ? showTrial() : showEnd();
};
onkeydown = (event) => {
  if (byId("trial").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const choice = choices.find((each) => each.key === key);
  if (choice) answer(choice.value);
  else if (key === "backspace" || key === "s") goTo(state.place + (key === "s" ? 1 : -1));
};

if (stored(survey)) begin(stored(survey));
