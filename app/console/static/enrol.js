// Photos stay in this page until the form is sent. The server judges them, and keeps nothing.
import { isRunning, say, snapshot, startCamera } from "./camera.js";
import { pause, post } from "./requests.js";

const byId = (id) => document.getElementById(id);
const studio = byId("studio");
const video = studio.querySelector("video");
const most = Number(studio.dataset.most);
const { url, megabytes } = studio.dataset;
let photos = []; // { file, turn, card }
let turn = null;
let reviews = 0;
let shots = 0;

function complain(textContent) {
  Object.assign(byId("photo-fault"), { textContent, hidden: !textContent });
}

function add(files, turnTaken = null) {
  const small = [...files].filter((file) => file.size <= megabytes * 2 ** 20);
  const fitting = small.slice(0, most - photos.length);
  for (const file of fitting) {
    const card = byId("photo-card").content.firstElementChild.cloneNode(true);
    card.querySelector("img").src = URL.createObjectURL(file);
    card.querySelector(".filename").textContent = file.name;
    card.querySelector("small").textContent = "Checking…";
    card.querySelector("button").addEventListener("click", () => {
      photos = photos.filter((photo) => photo.card !== card);
      byId("choose-photos").focus();
      review();
    });
    photos.push({ file, turn: turnTaken, card });
  }
  const leftOut = (some, why) => (some.length ? `Left out, as ${why}: ${some.map(({ name }) => name).join(", ")}. ` : "");
  const large = [...files].filter((file) => !small.includes(file));
  review(leftOut(large, `over ${megabytes} MB`) + leftOut(small.slice(fitting.length), `there is room for ${most} photos`));
}

async function review(remark = "") {
  const [number, sent, list] = [++reviews, [...photos], new DataTransfer()];
  sent.forEach(({ file, card }, index) => {
    list.items.add(file);
    card.querySelector("img").alt = `Photo ${index + 1}`;
    card.querySelector("button").ariaLabel = `Remove photo ${index + 1}`;
  });
  byId("photos").files = list.files;
  byId("taken").replaceChildren(...sent.map(({ card }) => card));
  let found = { verdicts: [], effective_sample_size: 0, certainty: 0, fault: null };
  try {
    const fields = [["employee_id", studio.dataset.addingTo ?? ""], ...sent.map(({ file }) => ["photos", file])];
    if (sent.length) found = await post(`${url}/review`, fields);
  } catch ({ cause }) {
    const why = cause === 429 ? "Wait a minute." : url.startsWith("/console") ? "Are you still signed in?" : "Try again.";
    found.fault = `The photos could not be checked. ${why}`;
  }
  if (number === reviews) show(sent, found, remark);
}

function show(sent, { verdicts, effective_sample_size: sampleSize, certainty, fault }, remark) {
  sent.forEach(({ card }, index) => {
    const verdict = verdicts.find((one) => one.index === index);
    const text = !verdict ? "Not checked" : verdict.accepted ? "✓ Good" : `✕ ${verdict.detail}`;
    card.className = !verdict ? "" : verdict.accepted ? "accepted" : "skipped";
    card.querySelector("small").textContent = text;
  });
  complain([fault, remark].filter(Boolean).join(" "));
  byId("certainty").value = certainty;
  const advice = sampleSize < 1.5 ? "Add some with another angle, expression or light." : "That is a good start.";
  byId("sample-size").textContent = sampleSize
    ? `As good as ${sampleSize.toFixed(1)} photos from different days. ${advice}`
    : "No usable photos yet.";
}

function showCamera(isOn) {
  video.hidden = byId("take-photo").hidden = !isOn;
  byId("invitation").hidden = byId("start-camera").hidden = isOn;
  byId("advice").textContent = "";
}

// Sending spends an invitation's link, so any later request would count as one to a dead link.
const isSending = () => byId("photos").form.matches(".htmx-request");

async function coach() {
  while (document.hidden || isRunning(video)) {
    const frame = !document.hidden && !isSending() && (await snapshot(video));
    if (frame) {
      const turns = photos.filter((photo) => photo.turn !== null).map((photo) => ["turns", photo.turn]);
      const advice = await post(`${url}/advice`, [["photos", frame], ...turns], 5).catch(() => null);
      turn = advice?.turn ?? null;
      const hint = advice?.hint ?? "Postern does not answer";
      if (byId("advice").textContent !== hint) byId("advice").textContent = hint;
      byId("advice").className = advice?.is_good ? "good" : "";
    }
    await pause(0.4);
  }
  showCamera(false);
  say("The camera has stopped. Check that it is plugged in, and start it again.");
}

byId("start-camera").disabled = !isSecureContext;
byId("start-camera").addEventListener("click", async () => {
  if (!(await startCamera(video))) return;
  showCamera(true);
  byId("take-photo").focus();
  coach();
});

byId("take-photo").addEventListener("click", async () => {
  const frame = await snapshot(video);
  if (frame) add([new File([frame], `Camera photo ${++shots}.jpg`, { type: frame.type })], turn);
});

byId("choose-photos").addEventListener("click", () => byId("chosen").click());
byId("chosen").addEventListener("change", ({ target }) => {
  add(target.files);
  target.value = "";
});

// Anywhere on the page: a drop that missed would open the photo, and lose the form.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    studio.classList.toggle("dropping", name === "dragover");
    if (name === "drop") add(event.dataTransfer.files);
  });
}

// A reader ends an id or a badge with Enter, which must not send a half-filled form.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("form input")) event.preventDefault();
});
