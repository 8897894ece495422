// The server follows the face through a visit, and gives one verdict. One loop does all the
// asking, so that replies cannot overtake each other.
import { isRunning, snapshot, startCamera } from "./camera.js";
import { listenToKeys } from "./keyboard.js";
import { pause, post } from "./requests.js";

const kiosk = document.querySelector(".kiosk");
const video = kiosk.querySelector("video");
const keypad = kiosk.querySelector(".keypad");
const IDLE = { decision: "idle", title: "Look at the camera", hint: "" };
const BROKEN = { decision: "deny", title: "Out of service", hint: "Postern does not answer" };
const TOO_SOON = { decision: "retry", title: "No PIN is needed yet", hint: "Look at the camera, or show your badge" };
const NO_CAMERA = { decision: "challenge", title: "Enter your PIN", hint: "" };
const READING_SECONDS = 3; // how long a message stays, unless someone else steps up
const WRONG_PIN_SECONDS = 1.5;
const TYPING_SECONDS = 10; // a PIN is dropped after this long without a key
const UNANSWERED_SECONDS = 8;
const now = () => performance.now() / 1000;
let visit = newVisit();
let shownUntil = 0;
let interrupted = null; // the screen that "Out of service" has replaced
let shown = IDLE;
let swipe = null; // a badge that waits for the loop
let pin = { digits: "", at: 0, isEntered: false };

function newVisit() {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return { id, state: "waiting", challenge: null, badge: null, interval: 0.2 };
}

const isTyping = () => pin.digits !== "";

function setPin(digits, isEntered = false) {
  pin = { digits: digits.slice(0, 12), at: now(), isEntered };
  keypad.querySelector("output").textContent = "•".repeat(pin.digits.length);
}

function show(screen, seconds = 0) {
  shown = screen;
  shownUntil = now() + seconds;
  kiosk.dataset.state = screen.decision;
  for (const id of ["title", "hint"]) {
    const line = document.getElementById(id);
    if (line.textContent !== screen[id]) line.textContent = screen[id];
  }
  keypad.hidden = screen.decision !== "challenge";
  if (keypad.hidden) setPin("");
}

/** A PIN that is being typed outlives its challenge: the next visit brings another. */
function endVisit() {
  if (isTyping() && visit.challenge) swipe ??= visit.badge;
  visit = newVisit();
}

function take(reply) {
  if (interrupted) show(reply.visit === "decided" ? interrupted : IDLE);
  interrupted = null;
  if (reply.decision !== "retry") {
    visit.challenge = reply.decision === "challenge" ? reply : null;
    show(reply, visit.challenge ? 0 : READING_SECONDS);
  } else if (reply.visit !== "decided" && !isTyping()) {
    if (reply.visit === "open" || now() >= shownUntil) show(reply.screen ?? (reply.title ? reply : IDLE));
  }
  visit.state = reply.visit;
  visit.interval = reply.frame_interval ?? visit.interval;
  if (reply.visit === "open") visit.challenge = null; // a swipe has answered it
  if (reply.visit === "ended") endVisit();
}

/** A PIN answers the challenge, or else goes with the badge that was swiped. */
async function sendPin() {
  const { challenge, badge, id } = visit;
  const [path, fields] = challenge ? [`challenges/${challenge.event_id}`, []] : ["attempt", [["visit", id], ["badge", badge]]];
  const reply = await post(`/kiosk/${path}`, [...fields, ["pin", pin.digits]], 5);
  if (reply.reason === "challenge_closed") return endVisit();
  setPin("");
  take(reply);
  if (reply.reason !== "wrong_pin") return;
  // The next visit asks again. The server counts the failures, and delays a guesser.
  await pause(WRONG_PIN_SECONDS);
  swipe ??= badge;
  endVisit();
}

async function sendFrame() {
  const [frame, badge] = [await snapshot(video), swipe];
  // An empty request would say that they have left, and they could then be granted twice.
  if (!frame && !badge && visit.state === "decided" && !visit.challenge) {
    return now() >= shownUntil && show(IDLE);
  }
  swipe = null;
  const { id } = visit;
  const reply = await post("/kiosk/attempt", [["visit", id], ["badge", badge ?? ""], ...(frame ? [["frames", frame]] : [])], 5);
  if (id !== visit.id) return; // they pressed "Start again" meanwhile
  if (badge && reply.reason === "visit_ended") swipe ??= badge; // it came too late for that visit
  else visit.badge = badge ?? visit.badge;
  const needsNoFace = !frame && reply.visit === "open" && visit.badge;
  take(needsNoFace ? { ...reply, screen: NO_CAMERA } : reply);
}

/** A refusal means that the key was revoked, and the page then asks to be paired. */
function fail(error) {
  if (error.cause === 401) return location.reload();
  if (visit.state !== "decided" || visit.challenge) visit = newVisit();
  interrupted ??= shown;
  show(BROKEN);
  return pause(1);
}

async function watch() {
  for (;;) {
    if (isTyping() && now() - pin.at > TYPING_SECONDS) setPin("");
    // No face goes with this challenge, so the server cannot tell that its person has gone.
    const isUnanswered = !isTyping() && now() - Math.max(pin.at, shownUntil) > UNANSWERED_SECONDS;
    if (visit.challenge?.reason === "pin_required" && isUnanswered) endVisit();
    const [began, hasPin] = [now(), pin.isEntered && (visit.challenge || (visit.state === "open" && visit.badge))];
    await (hasPin ? sendPin() : sendFrame()).catch(fail);
    do await pause(0.01);
    while (now() < began + visit.interval && !swipe);
  }
}

async function keepCamera() {
  for (let round = 0, reported = null; ; round++) {
    if (!isRunning(video)) await startCamera(video); // again, if it was unplugged
    if (round % 4 === 0 || reported !== isRunning(video)) {
      reported = isRunning(video);
      await post("/kiosk/heartbeat", [["has_camera", reported]], 5).catch((error) => error.cause === 401 && location.reload());
    }
    await pause(5);
  }
}

function enterPin(digits) {
  if (keypad.hidden) show(TOO_SOON, READING_SECONDS);
  else setPin(digits, digits.length >= 4);
}

listenToKeys({
  onDigits: (digits) => keypad.hidden || setPin(digits),
  onPin: enterPin,
  onBadge(badge) {
    setPin("");
    swipe = badge;
  },
});

keypad.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const key = target.textContent;
  if (key === "Enter") enterPin(pin.digits);
  else setPin(/\d/.test(key) ? pin.digits + key : "");
  if (key === "Start again") endVisit();
});

// Safari grants the lock only after a touch, and every browser drops it while the page is hidden.
let wakeLock = null;

async function stayAwake() {
  if (document.hidden || !navigator.wakeLock || wakeLock?.released === false) return;
  wakeLock = await navigator.wakeLock.request("screen").catch(() => null);
  document.getElementById("touch").hidden = wakeLock !== null;
}

for (const name of ["visibilitychange", "pointerup", "click"]) document.addEventListener(name, stayAwake);
document.getElementById("full-screen").addEventListener("click", () => document.documentElement.requestFullscreen());
stayAwake();
keepCamera();
watch();
