// A kiosk's camera and badge reader. showToCamera(base64) holds a JPEG in front of it,
// and playToCamera([base64, ...]) a clip, at ten frames a second.
(() => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
  const pen = canvas.getContext("2d");
  let [picture, tick, sway] = [null, 0, 1];
  let clip = [];
  setInterval(() => {
    pen.fillStyle = "#78766e";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    if (clip.length) clip.push((picture = clip.shift()));
    tick += sway; // a frame that has opened a door never does again
    if (picture) pen.drawImage(picture, (tick * 7) % 41, (tick * 3) % 23);
  }, 100);
  const decoded = (base64) => createImageBitmap(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]));
  window.playToCamera = async (frames) => {
    [clip, sway] = [await Promise.all(frames.map(decoded)), 0];
  };
  window.showToCamera = async (base64, sways = true) => {
    [clip, sway] = [[], Number(sways)];
    picture = base64 ? await decoded(base64) : null;
    if (picture) Object.assign(canvas, { width: picture.width, height: picture.height });
  };
  navigator.mediaDevices.getUserMedia = async () => {
    if (window.isUnplugged) throw new DOMException("", "NotFoundError");
    return canvas.captureStream(10);
  };
  // The keys carry their own times, which a busy machine cannot stretch.
  let clock = 0;
  window.typeKeys = (text, gap) => {
    for (const letter of text) {
      const event = new KeyboardEvent("keydown", { key: letter === "\n" ? "Enter" : letter });
      document.dispatchEvent(Object.defineProperty(event, "timeStamp", { value: (clock += gap) }));
    }
  };
  window.unplugCamera = () => {
    window.isUnplugged = true;
    document.querySelector("video").srcObject.getTracks()[0].stop();
  };
})();
