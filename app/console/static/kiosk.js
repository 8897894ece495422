// One loop does all the asking, so that replies cannot overtake each other.
import { snapshot, startCamera } from "./camera.js";
import { pause, post } from "./requests.js";

const kiosk = document.querySelector(".kiosk");
const video = kiosk.querySelector("video");
const keypad = kiosk.querySelector(".keypad");
const IDLE = { decision: "idle", title: "Look at the camera", hint: "" };
const BROKEN = { decision: "deny", title: "Out of service", hint: "Postern does not answer" };
const SECONDS = { idle: 0.4, grant: 4, challenge: 18, retry: 1.5, deny: 4 };
const NEEDS_FRESH_FACE = ["badge_mismatch", "inconclusive", "face_required", "challenge_closed"];
const now = () => performance.now() / 1000;
let screen = IDLE;
let shownUntil = 0;
let presented = null; // { badge } or { pin }, waiting for the loop
let heldBadge = null; // { badge, until }, waiting for a usable frame
let typed = "";
let typedAt = 0;
let pin = "";

function setPin(digits) {
  pin = digits.slice(0, 12);
  keypad.querySelector("output").textContent = "•".repeat(pin.length);
}

function show(next) {
  [screen, shownUntil] = [next, now() + SECONDS[next.decision]];
  kiosk.dataset.state = next.decision;
  for (const id of ["title", "hint"]) {
    const line = document.getElementById(id);
    if (line.textContent !== next[id]) line.textContent = next[id];
  }
  keypad.hidden = next.decision !== "challenge";
  setPin("");
}

async function ask() {
  const answer = presented;
  presented = null;
  if (answer && screen.decision === "challenge") {
    const reply = await post(`/kiosk/challenges/${screen.event_id}`, Object.entries(answer), 5);
    // The challenged face may have been someone else's, so a badge gets a fresh one too.
    if (answer.pin || !NEEDS_FRESH_FACE.includes(reply.reason)) return reply;
  }
  if (answer?.badge) heldBadge = { badge: answer.badge, until: now() + 5 };
  const badge = heldBadge && now() < heldBadge.until ? heldBadge.badge : "";
  const frame = await snapshot(video);
  if (!frame && !badge) return IDLE;
  const reply = await post("/kiosk/attempt", [["badge", badge], ...(frame ? [["frames", frame]] : [])], 5);
  if (reply?.decision !== "retry") heldBadge = null;
  return reply ?? IDLE;
}

async function run() {
  for (;;) {
    if (presented || now() >= shownUntil) {
      try {
        show(await ask());
      } catch (error) {
        if (error.cause === 401) return location.reload(); // its key was revoked
        show(BROKEN);
      }
    }
    await pause(0.1);
  }
}

// A reader types a badge and Enter. A PIN is typed after a star, or when only a PIN will do.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (now() - typedAt > 5) typed = "";
  typedAt = now();
  if (event.key === "Enter" && typed) {
    event.preventDefault();
    if (typed.startsWith("*") || screen.reason === "pin_required") submitPin(typed.replace(/\D/g, ""));
    else presented = { badge: typed };
    typed = "";
  } else if (event.key.length === 1 && (typed || event.key !== " ")) {
    typed = (typed + event.key).slice(0, 128);
    if (typed.startsWith("*") || screen.reason === "pin_required") setPin(typed.replace(/\D/g, ""));
  }
});

function submitPin(digits) {
  if (/^\d{4,12}$/.test(digits) && screen.decision === "challenge") presented = { pin: digits };
}

keypad.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  if (target.textContent === "Enter") submitPin(pin);
  else setPin(target.textContent === "Clear" ? "" : pin + target.textContent);
});

async function stayAwake() {
  if (!document.hidden) await navigator.wakeLock?.request().catch(() => {});
}

document.addEventListener("visibilitychange", stayAwake);
document.getElementById("full-screen").addEventListener("click", () => document.documentElement.requestFullscreen());
stayAwake();
run();
for (;;) {
  if (!video.srcObject?.active) await startCamera(video); // again, if it was unplugged
  await pause(5);
}
