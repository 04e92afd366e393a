const { study, format, version } = document.querySelector("main").dataset;
const sections = [...document.querySelectorAll("section")];
const button = document.querySelector("button");
const respondent = crypto.getRandomValues(new Uint32Array(2)).join("-");

// Each person sees another order, so a liking for one position favours no model.
for (const grid of document.querySelectorAll(".grid")) {
  for (let left = grid.children.length; left > 0; left--) {
    grid.append(grid.children[Math.floor(Math.random() * left)]);
  }
}

const chosen = (section) => [...section.querySelectorAll("input:checked")];
const isRanked = (section) => chosen(section).length === section.querySelectorAll(".result").length;

function showProgress() {
  const next = sections.findIndex((section) => !isRanked(section));
  const count = `${sections.filter(isRanked).length} of ${sections.length} ranked`;
  document.querySelector("[role=status]").textContent =
    next < 0 ? count : `${count}; next is photo ${next + 1}`;
  button.disabled = next >= 0;
}

document.addEventListener("change", ({ target }) => {
  for (const other of chosen(target.closest("section"))) {
    if (other !== target && other.value === target.value) other.checked = false;
  }
  showProgress();
});

button.addEventListener("click", () => {
  const rankings = sections.map((section) =>
    chosen(section).sort((a, b) => a.value - b.value).map((input) => input.name));
  const answers = { format, version: Number(version), study, respondent, rankings };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(answers)], { type: "application/json" }));
  link.download = `answers-${respondent}.json`;
  link.click();
});

showProgress();
