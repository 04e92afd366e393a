// Pictures are fetched one by one: a browser opens only six streams to a server.
"use strict";

const PICTURE_MS = 100, HEALTH_MS = 1000, TIMEOUT_MS = 4000;
const STATES = {
  connecting: ["Connecting", "Connecting to this camera."],
  down: ["Down", "This camera is down. Clearway keeps trying."],
  stalled: ["Frozen", "This camera is frozen: it has stopped sending pictures."],
  frozen: ["Frozen", "This camera is frozen: its picture does not change."],
  late: ["Not live", "No new picture has reached this page."],
  unreachable: ["Not live", "Clearway does not answer. This picture is old."],
  live: ["Live", ""],
};
const tiles = new Map();
let reachable = true;

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
// From the origin, since fetch refuses an address that holds a login.
const address = (path) => new URL(path, location.origin + location.pathname);
const get = (path) => fetch(address(path), { signal: AbortSignal.timeout(TIMEOUT_MS) });

function say(element, text) {
  if (element.textContent !== text) element.textContent = text; // Else it is read out again.
}

class Tile {
  constructor(name) {
    this.root = document.querySelector("template").content.firstElementChild.cloneNode(true);
    this.path = `cameras/${encodeURIComponent(name)}`;
    this.seen = this.received = 0;
    this.part("h2").textContent = name;
    this.part("canvas").setAttribute("aria-label", `${name}, before and after`);
    this.part("input").setAttribute("aria-label", `${name}: how much to show unrestored`);
    this.part("input").addEventListener("input", () => this.draw());
    this.part(".stream").href = `${this.path}/stream.mjpg`;
    this.part(".snapshot").href = `${this.path}/snapshot.jpg`;
    document.querySelector("main").append(this.root);
    new IntersectionObserver((changes) => { this.inView = changes.at(-1).isIntersecting; })
      .observe(this.root);
    this.follow();
  }

  part(selector) { return this.root.querySelector(selector); }

  async follow() {
    while (this.root.isConnected) {
      const wanted = this.inView && !document.hidden && ["live", "frozen"].includes(this.health.state);
      await Promise.all([pause(PICTURE_MS), wanted && this.fetchPicture().catch(() => {})]);
      this.describe();
    }
  }

  async fetchPicture() {
    const width = Math.ceil(this.root.clientWidth * devicePixelRatio / 320) * 320;
    const asked = Date.now();
    const answer = await get(`${this.path}/snapshot.jpg?view=both&width=${width}&seen=${this.seen}`);
    if (answer.status !== 200) return;
    const picture = await createImageBitmap(await answer.blob());
    this.picture?.close();
    Object.assign(this, { picture, received: asked, seen: answer.headers.get("Clearway-Frame") });
    this.draw();
  }

  draw() {
    if (!this.picture) return;
    const canvas = this.part("canvas"), width = this.picture.width / 2, height = this.picture.height;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d"), split = Math.round(width * this.part("input").value / 100);
    pen.drawImage(this.picture, -width, 0);
    pen.drawImage(this.picture, 0, 0, split, height, 0, 0, split, height);
    pen.fillStyle = "#fff";
    if (split > 0 && split < width) pen.fillRect(split - 1, 0, 2, height);
  }

  describe() {
    const health = this.health;
    let state = reachable ? health.state : "unreachable";
    if (state === "live" && Date.now() - this.received > 1000 * health.patience) state = "late";
    this.root.classList.toggle("stale", state !== "live");
    say(this.part(".state"), STATES[state][0]);
    say(this.part(".notice"), STATES[state][1]);
    say(this.part(".errors"), reachable ? health.errors.join("\n") : "");
    say(this.part(".facts"), state !== "live" ? "" : [
      `Fog ${health.fog.toFixed(2)}`,
      `darkness ${health.darkness.toFixed(2)}`,
      `${health.rate.toFixed(1)} frames a second`,
      health.restoring ? `restored by ${health.model}` : "passed through unchanged",
    ].join(", "));
  }
}

function show(cameras) {
  for (const [name, tile] of tiles) {
    if (!Object.hasOwn(cameras, name)) {
      tile.root.remove();
      tiles.delete(name);
    }
  }
  for (const [name, health] of Object.entries(cameras)) {
    if (!tiles.has(name)) tiles.set(name, new Tile(name));
    tiles.get(name).health = health;
  }
  const live = Object.values(cameras).filter((each) => each.state === "live").length;
  return tiles.size ? `${live} of ${tiles.size} cameras live.` : "No cameras. POST a photo to /restore.";
}

function describeAll() {
  for (const tile of tiles.values()) tile.describe();
}

async function watch() {
  for (;;) {
    let summary = "Clearway does not answer. Nothing here is live.";
    try {
      summary = show((await (await get("health")).json()).cameras);
      reachable = true;
    } catch {
      reachable = false;
    }
    say(document.getElementById("summary"), summary);
    describeAll();
    await pause(HEALTH_MS);
  }
}

document.addEventListener("visibilitychange", describeAll);
watch();
