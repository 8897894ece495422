// New events arrive as table rows that the server has rendered.
const feed = document.getElementById("feed");
const state = document.getElementById("feed-state");
const button = document.getElementById("pause");
const MOST_ROWS = 500;
let source = null;
let isPaused = false;

function say(textContent, tone = "") {
  Object.assign(state, { textContent, className: `tag ${tone}` });
}

/** A hidden tab lets go too: a browser has only six connections to a server. */
function follow(address) {
  source?.close();
  if (isPaused || document.hidden) return say("Paused");
  source = new EventSource(address);
  source.onopen = () => say("Live", "grant");
  source.onerror = () => say(source.readyState === source.CLOSED ? "Stopped: reload" : "Reconnecting", "challenge");
  source.onmessage = ({ data, lastEventId }) => {
    address.searchParams.set("after", lastEventId);
    feed.insertAdjacentHTML("afterbegin", data);
    document.querySelector(".empty")?.remove();
    feed.children[MOST_ROWS]?.remove();
  };
}

if (feed.dataset.stream) {
  const address = new URL(feed.dataset.stream, location);
  button.addEventListener("click", () => {
    isPaused = !isPaused;
    button.textContent = isPaused ? "Resume" : "Pause";
    follow(address);
  });
  document.addEventListener("visibilitychange", () => follow(address));
  follow(address);
}
