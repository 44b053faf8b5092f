// Names and labels are other people's text, so they reach the document only as text nodes.

const STATUS_INTERVAL_MS = 500;
const REQUEST_TIMEOUT_MS = 30000;
const MOST_RESULTS = 100;
const STAGES = {wait_ms: "Wait", infer_ms: "Infer", draw_ms: "Draw", write_ms: "Write"};

const main = document.querySelector("main");
const summary = document.querySelector("#summary");
const notice = document.querySelector("#notice");
const unlock = document.querySelector("#unlock");
const threshold = document.querySelector("#threshold");
const slider = threshold.querySelector("input");

const cards = new Map(); // by the stream's number
let isConnected = false;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const count = (number) => number.toLocaleString("en");
const decimal = (number) => number.toFixed(number < 100 ? 1 : 0);
const duration = (ms) => ms < 1000 ? `${decimal(ms)} ms` : `${decimal(ms / 1000)} s`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Leaves the same text alone, so that it can be selected.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// The token travels in a header. A cookie would also go to every other port of the machine.

function takeTokenFromAddress() {
  const token = /^#token=([!-~]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

function askForToken() {
  unlock.querySelector(".refusal").hidden = !sessionStorage.getItem("token");
  unlock.hidden = false;
  const field = unlock.querySelector("input");
  field.select();
  return new Promise((resolve) => {
    unlock.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", field.value.trim());
      resolve();
    };
    onhashchange = () => resolve(takeTokenFromAddress());
  });
}

async function request(path, method = "GET") {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method,
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: AbortSignal.timeout?.(REQUEST_TIMEOUT_MS),
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), {code: response.status});
  return response;
}

function definitions(pairs) {
  return pairs.map(([term, value]) =>
    element("div", "", element("dt", "", term), element("dd", "", value)));
}

function resultRow(label, value, fraction) {
  const row = element("li", "", element("span", "label", label));
  if (fraction !== undefined) {
    const fill = element("span", "");
    fill.style.width = `${100 * Math.max(0, Math.min(fraction, 1))}%`;
    row.append(element("span", "score", fill));
  }
  row.append(element("span", "value", value));
  return row;
}

function resultRows(result) {
  const share = (label, fraction) => resultRow(label, `${Math.round(100 * fraction)}%`, fraction);
  if (result.depth)
    return Object.entries(result.depth).map(([key, value]) => resultRow(key, value.toPrecision(4)));
  if ("foreground" in result) return [share("foreground", result.foreground)];

  const findings = result.detections ?? result.poses ?? result.classes;
  const rows = findings.slice(0, MOST_RESULTS).map((found) =>
    share(found.label + (found.track_id ? ` #${found.track_id}` : ""), found.score ?? found.share));
  if (!rows.length) rows.push(element("li", "note", "Nothing found"));
  if (findings.length > MOST_RESULTS)
    rows.push(element("li", "note", `and ${count(findings.length - MOST_RESULTS)} more`));
  return rows;
}

class Card {
  constructor() {
    this.root = document.querySelector("#stream").content.firstElementChild.cloneNode(true);
    this.canvas = this.part("canvas");
    this.part(".screen").onclick = () => this.toggleSize();
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  toggleSize() {
    this.part(".screen").setAttribute("aria-pressed", this.root.classList.toggle("large"));
    this.root.scrollIntoView({block: "nearest"});
  }

  isInView() {
    const {top, bottom} = this.root.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  showStatus(stream) {
    const name = stream.name || `Stream ${stream.stream}`;
    const running = stream.live ? "Live" : "Running";
    this.root.dataset.state = stream.state;
    setText(this.part("h2"), name);
    this.part("h2").title = name;
    setText(this.part(".state"), {running, away: "Connecting", ended: "Ended"}[stream.state]);

    const progress = this.part("progress");
    progress.hidden = !(stream.length > 0);
    if (!progress.hidden) progress.value = stream.frames / stream.length;

    const figures = [["Frames/s", decimal(stream.fps)], ["Frames", count(stream.frames)]];
    if ("delay_ms" in stream) {
      figures.push(["Delay", duration(stream.delay_ms)]);
      figures.push(stream.live ? ["Dropped", count(stream.dropped)]
                               : ["Failed", count(stream.failures)]);
      this.showStages(stream);
    }
    this.part(".figures").replaceChildren(...definitions(figures));
  }

  showStages(stream) {
    const stages = Object.entries(STAGES);
    this.part(".stages").hidden = false;
    this.part(".stages dl").replaceChildren(
      ...definitions(stages.map(([key, name]) => [name, duration(stream[key])])));
    this.part(".bar").replaceChildren(...stages.map(([key]) => {
      const piece = element("span", "");
      piece.style.flexGrow = 1000 * stream[key];
      return piece;
    }));
  }

  async showPicture(jpeg, resultText) {
    const picture = await createImageBitmap(jpeg);
    const {canvas} = this;
    if (canvas.width !== picture.width || canvas.height !== picture.height)
      Object.assign(canvas, {width: picture.width, height: picture.height});
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    this.part(".placeholder").hidden = true;
    if (!resultText) return;

    const result = JSON.parse(resultText);
    this.hasNoScores = "depth" in result || "foreground" in result;
    this.part(".results").replaceChildren(...resultRows(result));
  }
}

// One change is on its way at a time, and the last one always arrives.
let thresholdEdits = 0;
let isSendingThreshold = false;

async function sendThreshold() {
  if (isSendingThreshold) return;
  isSendingThreshold = true;
  try {
    for (let sent; sent !== slider.value;)
      await request(`threshold?value=${sent = slider.value}`, "PUT");
  } finally {
    isSendingThreshold = false;
    thresholdEdits++;
  }
}

function showThreshold(value) {
  slider.value = value;
  threshold.querySelector("output").value = value.toFixed(2);
}

function showStreams(streams) {
  if (streams.map(({stream}) => stream).join() !== [...cards.keys()].join()) {
    const known = new Map(cards);
    cards.clear();
    for (const {stream} of streams) cards.set(stream, known.get(stream) ?? new Card());
    main.replaceChildren(...[...cards.values()].map((card) => card.root));
  }
  for (const stream of streams) cards.get(stream.stream).showStatus(stream);
}

function showStatus(status, mayMoveSlider) {
  const {streams, title} = status;
  showStreams(streams);
  const fps = streams.reduce((sum, stream) => sum + stream.fps, 0);
  const totals = streams.length > 1 ? `${streams.length} streams · ${decimal(fps)} frames/s` : "";
  setText(summary, [title, totals].filter(Boolean).join(" · "));
  document.title = title ? `${title} · Fovea` : "Fovea";

  threshold.hidden = status.threshold === null || [...cards.values()].some((c) => c.hasNoScores);
  if (!threshold.hidden && mayMoveSlider) showThreshold(status.threshold);
}

function showConnection(connected, message) {
  isConnected = connected;
  main.classList.toggle("stale", !connected);
  slider.disabled = !connected;
  notice.hidden = !message;
  setText(notice, message);
}

async function followStatus() {
  for (;;) {
    try {
      const editsBefore = thresholdEdits;
      const status = await (await request("status")).json();
      unlock.hidden = true;
      showStatus(status, !isSendingThreshold && thresholdEdits === editsBefore);
      showConnection(true, status.streams.length ? "" : "Waiting for the first frame.");
    } catch (error) {
      if (error.code === 401) {
        showStreams([]);
        showConnection(false, "");
        await askForToken();
        continue;
      }
      showConnection(false, "Fovea has stopped, or cannot be reached. Trying again.");
    }
    await sleep(STATUS_INTERVAL_MS);
  }
}

// The streams in view, as a digit each, and the width in pixels that the largest is shown at.
function viewArguments() {
  const shown = [...cards].filter(([, card]) => card.isInView());
  if (!shown.length) return null;
  const digits = Array(Math.max(...cards.keys()) + 1).fill(0);
  for (const [stream] of shown) digits[stream] = 1;
  const width = Math.max(...shown.map(([, card]) => card.canvas.clientWidth));
  return `streams=${digits.join("")}&width=${Math.ceil(width * Math.min(devicePixelRatio, 2))}`;
}

async function showPicturesAfter(serial, view) {
  const form = await (await request(`pictures?after=${serial}&${view}`)).formData();
  await Promise.all([...cards].map(([stream, card]) => {
    const jpeg = form.get(`picture-${stream}`);
    return jpeg && card.showPicture(jpeg, form.get(`result-${stream}`));
  }));
  return form.get("serial");
}

async function followPictures() {
  for (let serial = 0, lastView = null; ;) {
    await new Promise(requestAnimationFrame); // which never comes in a hidden tab
    const view = isConnected ? viewArguments() : null;
    if (view !== lastView) serial = 0;
    lastView = view;
    try {
      if (view) serial = await showPicturesAfter(serial, view);
      else await sleep(STATUS_INTERVAL_MS / 5);
    } catch {
      lastView = null; // followStatus() tells the user
      await sleep(STATUS_INTERVAL_MS);
    }
  }
}

slider.oninput = () => {
  showThreshold(slider.valueAsNumber);
  sendThreshold().catch(() => {}); // the next status moves the slider back
};
takeTokenFromAddress();
followStatus();
followPictures();
