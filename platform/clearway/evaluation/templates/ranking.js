const header = JSON.parse(document.querySelector("main").dataset.header);
const sections = [...document.querySelectorAll(".viewer")];
const [name, next, save, restart, kept] =
  ["name", "next", "save", "restart", "kept"].map((id) => document.getElementById(id));
const STORE = `clearway-ranking-${header.study}`;

const results = (section) => [...section.querySelectorAll("fieldset")];
const rank = (result) => state.ranks[result.name];
const isTied = (result, section) =>
  Boolean(rank(result)) && results(section).some((each) => each !== result && rank(each) === rank(result));
const isRanked = (section) => results(section).every((each) => rank(each) && !isTied(each, section));

// Each person has their own order, so a liking for one position favours no model.
let state = {
  respondent: crypto.getRandomValues(new Uint32Array(2)).join("-"),
  order: Object.fromEntries(sections.flatMap(results).map((result) => [result.name, Math.random()])),
  name: "",
  ranks: {},
};
let unsaved = false;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    kept.textContent = "This browser keeps nothing, so finish before you close the page.";
    onbeforeunload = (event) => { if (unsaved) event.preventDefault(); };
  }
}

function draw() {
  if (name.value !== state.name) name.value = state.name;
  for (const section of sections) {
    for (const result of results(section)) {
      const tied = isTied(result, section);
      for (const input of result.elements) {
        input.checked = input.value === rank(result);
        input.ariaInvalid = input.checked && tied;
      }
      result.querySelector(".tie").textContent = tied ? `Rank ${rank(result)} is given twice.` : "";
    }
  }
  const open = sections.findIndex((section) => !isRanked(section));
  document.querySelector("[role=status]").textContent =
    `${sections.filter(isRanked).length} of ${sections.length} ranked.`;
  Object.assign(next, { hidden: open < 0, href: `#photo-${open + 1}`, text: `Go to photo ${open + 1}` });
  save.disabled = open >= 0;
}

withStorage((storage) => {
  state = JSON.parse(storage.getItem(STORE)) ?? state;
  storage.setItem(STORE, JSON.stringify(state));
});
for (const section of sections) {
  results(section).sort((a, b) => state.order[a.name] - state.order[b.name]).forEach((result, place) => {
    const [figure, title] = [result.parentElement, `Result ${String.fromCharCode(65 + place)}`];
    figure.querySelector("b").textContent = figure.querySelector("img").alt = title;
    result.ariaLabel = `Rank of ${title}`;
    figure.parentElement.append(figure);
  });
}
draw();

// A rank never takes another's away: arrow keys pass through every rank on the way to theirs.
document.addEventListener("input", ({ target }) => {
  if (target === name) state.name = name.value;
  else if (target.type === "radio") state.ranks[target.name] = target.value;
  else return;
  unsaved = true;
  withStorage((storage) => storage.setItem(STORE, JSON.stringify(state)));
  draw();
});

// The same page in another tab.
onstorage = ({ key, newValue }) => {
  if (key !== STORE || !newValue) return;
  state = JSON.parse(newValue);
  draw();
};

restart.onclick = () => {
  if (!confirm("Clear these answers and start as another person? Files already saved still count.")) return;
  unsaved = false;
  withStorage((storage) => storage.removeItem(STORE));
  location.reload();
};

save.onclick = () => {
  const rankings = sections.map((section) =>
    results(section).sort((a, b) => rank(a) - rank(b)).map((result) => result.name));
  const answers = { ...header, respondent: state.respondent, name: state.name, saved: new Date(), rankings };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(answers)], { type: "application/json" }));
  link.download = `answers-${state.respondent}.json`;
  link.click();
  unsaved = false;
  document.querySelector("[role=status]").textContent = `Saved as ${link.download}. Please return it.`;
};
