export const csrfHeader = {
  "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
};

/** Post [name, value] pairs as a form, and return the JSON reply. Throws on any other. */
export async function post(url, pairs, seconds = 60) {
  const body = new FormData();
  for (const [name, value] of pairs) body.append(name, value);
  const signal = AbortSignal.timeout(seconds * 1000);
  const reply = await fetch(url, { method: "POST", body, headers: csrfHeader, signal, redirect: "error" });
  if (!reply.ok) throw new Error("Refused", { cause: reply.status });
  return reply.json();
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
