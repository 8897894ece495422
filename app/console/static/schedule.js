// The typed hours are the schedule. The grid draws them, and rewrites them by the hour.
const DAY = 24 * 60;
const STRETCH = /(\d{1,2})(?:[:.](\d\d))? *(?:[-–—]|to) *(\d{1,2})(?:[:.](\d\d))?/g;
const rows = [...document.querySelectorAll(".hours")].map((grid) => ({ grid, field: grid.nextElementSibling }));

/** A flag for each minute of this day and the next. */
function openMinutes({ field }) {
  const open = Array(2 * DAY).fill(false);
  for (const [, ...parts] of field.value.matchAll(STRETCH)) {
    const [start, end] = [0, 2].map((at) => parts[at] * 60 + Number(parts[at + 1] ?? 0));
    open.fill(true, start, end >= start ? end : end + DAY);
  }
  return open;
}

function asText(open) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const clock = (minute) => `${two(minute / 60)}:${two(minute % 60)}`;
  const stretches = [];
  for (let start = open.indexOf(true); start >= 0 && start < DAY; ) {
    const end = open.indexOf(false, start);
    if (end - start >= DAY && end > DAY) {
      // A day or more cannot be one stretch.
      stretches.push(`${clock(start)}-23:00`);
      start = 23 * 60;
    }
    stretches.push(`${clock(start)}-${clock(end > DAY ? end - DAY : end)}`);
    start = open.indexOf(true, end);
  }
  return stretches.join(", ");
}

function draw() {
  const days = rows.map(openMinutes);
  rows.forEach(({ grid }, index) => {
    const before = index < 7 ? days[(index + 6) % 7] : [];
    [...grid.children].forEach((cell, hour) => {
      const own = days[index].slice(hour * 60, hour * 60 + 60);
      const count = own.filter((isOpen, minute) => isOpen || before[DAY + hour * 60 + minute]).length;
      cell.className = count === 60 ? "whole" : count ? "part" : "";
    });
  });
}

for (const row of rows) {
  let drag = null;
  const hourAt = ({ clientX }) => {
    const { left, width } = row.grid.getBoundingClientRect();
    return Math.min(23, Math.max(0, Math.floor(((clientX - left) / width) * 24)));
  };
  const paint = (event) => {
    if (!drag) return;
    const [first, last] = [drag.hour, hourAt(event)].sort((a, b) => a - b);
    row.field.value = asText([...drag.open].fill(!drag.open[drag.hour * 60], first * 60, last * 60 + 60));
    draw();
  };
  row.grid.addEventListener("pointerdown", (event) => {
    drag = { hour: hourAt(event), open: openMinutes(row), text: row.field.value };
    row.grid.setPointerCapture(event.pointerId);
    paint(event);
  });
  row.grid.addEventListener("pointermove", paint);
  row.grid.addEventListener("pointerup", () => (drag = null));
  row.grid.addEventListener("pointercancel", () => {
    // The finger was scrolling.
    if (drag) row.field.value = drag.text;
    drag = null;
    draw();
  });
  row.field.addEventListener("input", draw);
}
draw();
