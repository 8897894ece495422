const trouble = document.getElementById("camera-trouble");
export const say = (textContent) => Object.assign(trouble, { textContent, hidden: !textContent });

if (!isSecureContext) {
  say(
    "Browsers give the camera only to HTTPS pages and to localhost. " +
      "Ask an admin to start the server with --tls-cert and --tls-key.",
  );
}

/** False, with the reason on the page, if there is no camera to be had. */
export async function startCamera(video) {
  if (!isSecureContext) return false;
  video.srcObject?.getTracks().forEach((track) => track.stop());
  try {
    const wanted = { facingMode: "user", width: { ideal: 960 }, height: { ideal: 720 } };
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
    await video.play();
    say("");
    return true;
  } catch (error) {
    say(
      error.name === "NotAllowedError"
        ? "The camera is blocked. Allow it for this site in the browser, and try again."
        : "No camera was found, or another program is using it.",
    );
    return false;
  }
}

/** An unplugged camera's track ends, and one that gives no frames is muted. */
export function isRunning(video) {
  const [track] = video.srcObject?.getVideoTracks() ?? [];
  return track?.readyState === "live" && !track.muted && !video.paused;
}

/** The current frame as a JPEG, or null if the camera is not running. */
export async function snapshot(video) {
  if (!isRunning(video) || !video.videoWidth) return null;
  const size = { width: video.videoWidth, height: video.videoHeight };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(video, 0, 0);
  // toBlob waits up to a second for the page to be idle, which would miss a blink.
  const base64 = canvas.toDataURL("image/jpeg", 0.92).split(",")[1];
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new File([bytes], "camera.jpg", { type: "image/jpeg" });
}
