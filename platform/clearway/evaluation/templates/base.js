const dialog = document.body.appendChild(document.createElement("dialog"));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
// Paths differ at their end, which is what a narrow label would cut off.
const shortened = (name) =>
  name.length > 28 ? name.replace(/\S*\/(?=[^/\s]+\/)/g, "") : name;
const [SIDES, MAX_ZOOM, GRIP] = [["left", "right"], 32, 28];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The stage holds two SVGs with one viewBox, so zooming keeps pictures and boxes together.
class Viewer {
  static enlarged;

  constructor(root) {
    const find = (selector) => root.querySelector(selector);
    const image = find("img");
    Object.assign(this, { root, find, stage: find(".stage"), range: find("[type=range]") });
    [this.width, this.height] = ["width", "height"].map((side) => +image.getAttribute(side));
    this.versions = [...root.querySelectorAll(".versions figure")];
    this.names = this.versions.map((version) => version.querySelector("b").textContent);
    for (const side of SIDES) {
      const select = find(`[name=${side}]`);
      select.append(...this.names.map((name) => new Option(shortened(name))));
      select.onchange = () => {
        const name = this.names[select.selectedIndex];
        for (const viewer of viewers) viewer.show(side, viewer.names.indexOf(name));
      };
    }
    for (const side of SIDES) this.show(side, +root.dataset[side]);
    this.versions.forEach((version, index) => {
      version.querySelector("[name=show]").onclick = () => {
        this.show("right", index);
        if (root.matches(".tiles")) this.enlarge();
      };
    });
    const step = (by) => () => {
      viewers.at((viewers.indexOf(this) + by) % viewers.length).enlarge(by > 0 ? "next" : "previous");
    };
    const actions = {
      in: () => this.zoomBy(2), out: () => this.zoomBy(0.5), enlarge: () => this.enlarge(),
      close: () => dialog.close(), previous: step(-1), next: step(1),
    };
    for (const name in actions) find(`[name=${name}]`).onclick = actions[name];
    this.range.oninput = () => this.split(this.range.value);
    this.listen();
    this.look(1, 0, 0);
    new ResizeObserver(() => this.look(this.zoom, this.x, this.y)).observe(this.stage);
  }

  show(side, index) {
    if (index < 0) return;
    this.find(`[name=${side}]`).selectedIndex = index;
    this.find(`b.${side}`).textContent = shortened(this.names[index]);
    this.find(`svg.${side} image`).setAttribute("href", this.versions[index].querySelector("img").src);
    const shown = SIDES.map((each) => this.versions[this.find(`[name=${each}]`).selectedIndex]);
    for (const each of this.versions) each.firstElementChild.ariaPressed = shown.includes(each);
    const marks = (version, which) => [...version.querySelectorAll(which)].map((mark) => mark.cloneNode(true));
    SIDES.forEach((each, n) => {
      // Changes are from the first version, so they show on it too, and the line hides none.
      const isPlainFirst = shown[n] === this.versions[0] && !shown[n].querySelector("text");
      const borrowed = isPlainFirst ? marks(shown[1 - n], ".mark:has(text)") : [];
      this.find(`svg.${each} > g`).replaceChildren(...marks(shown[n], ".mark"), ...borrowed);
    });
  }

  split(percent) {
    this.range.value = percent;
    this.stage.style.setProperty("--split", `${clamp(percent, 0, 100)}%`);
  }

  // Centres the stage on (x, y) of the picture, as far as its edges allow.
  look(zoom, x, y) {
    const [across, down] = [this.stage.clientWidth || 1, this.stage.clientHeight || 1];
    this.zoom = clamp(zoom, 1, MAX_ZOOM);
    this.scale = this.zoom * Math.min(across / this.width, down / this.height);
    const [width, height] = [across / this.scale, down / this.scale];
    const centre = (at, seen, whole) => (seen < whole ? clamp(at, seen / 2, whole - seen / 2) : whole / 2);
    [this.x, this.y] = [centre(x, width, this.width), centre(y, height, this.height)];
    for (const layer of this.stage.querySelectorAll("svg")) {
      layer.setAttribute("viewBox", [this.x - width / 2, this.y - height / 2, width, height].join(" "));
      layer.style.fontSize = `${13 / this.scale}px`;
    }
    this.stage.classList.toggle("zoomed", this.zoom > 1);
  }

  pan(right, down) {
    this.look(this.zoom, this.x + right / this.scale, this.y + down / this.scale);
  }

  // What lies under `pointer` stays there.
  zoomBy(factor, pointer) {
    const frame = this.stage.getBoundingClientRect();
    const right = pointer ? pointer.clientX - frame.x - frame.width / 2 : 0;
    const down = pointer ? pointer.clientY - frame.y - frame.height / 2 : 0;
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    const shift = (1 - this.zoom / zoom) / this.scale;
    this.look(zoom, this.x + right * shift, this.y + down * shift);
  }

  listen() {
    const { stage, range } = this;
    const pointers = new Map();
    let sliding;
    const slide = ({ clientX }) => {
      this.split((100 * (clientX - stage.getBoundingClientRect().x)) / stage.clientWidth);
    };
    stage.onpointerdown = (event) => {
      if (event.button) return;
      stage.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      const line = stage.getBoundingClientRect().x + parseFloat(getComputedStyle(stage, "::before").left);
      sliding = pointers.size === 1 && (this.zoom === 1 || Math.abs(event.clientX - line) < GRIP);
    };
    stage.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((each) => each !== event);
      const gap = (to) => Math.hypot(to.clientX - other.clientX, to.clientY - other.clientY) || 1;
      const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
      if (other) this.zoomBy(gap(event) / gap(last), other);
      else if (!sliding) this.pan(right, down);
      else if (Math.abs(right) > Math.abs(down)) slide(event); // Else a finger is scrolling the page.
    };
    stage.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    stage.onclick = (event) => {
      if (sliding) slide(event);
      range.focus({ preventScroll: true });
    };
    stage.ondblclick = (event) => this.zoomBy(this.zoom > 1 ? 0 : 4, event);
    stage.addEventListener("wheel", (event) => {
      if (!dialog.open && !event.ctrlKey) return; // In the page, the wheel scrolls.
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 300, -0.5, 0.5), event);
    }, { passive: false });
    range.onkeydown = (event) => {
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (factor && !event.ctrlKey && !event.metaKey) this.zoomBy(factor);
      else if (event.shiftKey && ARROWS[event.key]) this.pan(...ARROWS[event.key].map((n) => 80 * n));
      else return;
      event.preventDefault();
    };
  }

  enlarge(focus) {
    if (dialog.open) Viewer.enlarged.putBack();
    else Viewer.opener = [this, document.activeElement];
    Viewer.enlarged = this;
    this.gap = document.createElement("div"); // Keeps the page behind from moving.
    this.gap.style.height = `${this.root.offsetHeight}px`;
    this.root.replaceWith(this.gap);
    dialog.append(this.root);
    dialog.ariaLabel = this.find("h3").textContent;
    if (!dialog.open) dialog.showModal();
    (focus ? this.find(`[name=${focus}]`) : this.range).focus();
  }

  putBack() {
    this.gap.replaceWith(this.root);
    this.look(1, 0, 0);
  }
}

dialog.onclose = () => {
  const [[first, opener], last] = [Viewer.opener, Viewer.enlarged];
  last.putBack();
  (last === first ? opener : last.find("[name=show]")).focus();
};

const viewers = [...document.querySelectorAll(".viewer")].map((root) => new Viewer(root));

// <button data-viewer="ANCHOR" data-version="NAME" data-box="LEFT TOP RIGHT BOTTOM">
for (const button of document.querySelectorAll("[data-viewer]")) {
  button.onclick = () => {
    const viewer = viewers.find(({ root }) => root.id === button.dataset.viewer);
    const [left, top, right, bottom] = button.dataset.box.split(" ").map(Number);
    viewer.show("left", 0);
    viewer.show("right", viewer.names.indexOf(button.dataset.version));
    viewer.split(25);
    viewer.enlarge();
    const fits = Math.min(viewer.width / (right - left), viewer.height / (bottom - top));
    viewer.look(Math.min(fits / 5, 6), (left + right) / 2, (top + bottom) / 2);
  };
}

for (const button of document.querySelectorAll(".sort")) {
  button.onclick = () => {
    const [header, body] = [button.parentElement, button.closest("table").tBodies[0]];
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const each of header.parentElement.children) each.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[header.cellIndex].textContent;
    const order = (a, b) => text(a) - text(b) || text(a).localeCompare(text(b), "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => sign * order(a, b)));
  };
}
