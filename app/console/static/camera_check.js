// Once a second, show the verdict on a frame from the door's controller or from this device.
import { isRunning, snapshot, startCamera } from "./camera.js";
import { csrfHeader, pause } from "./requests.js";

const video = document.querySelector("video");
const sample = document.getElementById("sample");

document.getElementById("own-camera").addEventListener("click", async () => {
  video.parentElement.hidden = !(await startCamera(video));
});

async function verdict() {
  const body = new FormData();
  const frame = isRunning(video) && (await snapshot(video));
  if (frame) body.append("frame", frame);
  const headers = { ...csrfHeader, "HX-Request": "true" };
  const options = { method: "POST", body, headers, signal: AbortSignal.timeout(10_000) };
  return (await fetch(location.pathname + (frame ? "/frame" : ""), options)).text();
}

for (;;) {
  if (!document.hidden) {
    sample.innerHTML = await verdict().catch(() => '<p class="note bad">Postern does not answer.</p>');
  }
  await pause(1);
}
