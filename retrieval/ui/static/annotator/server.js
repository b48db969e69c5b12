// Requests to `outfit annotate`.
const PATIENCE_MILLISECONDS = 120_000;
const RETRY_MILLISECONDS = 1000;

// Resolves to the answer's JSON. The error of a refusal has its `status`.
export async function ask(path, message) {
  const options = message && { method: "POST", body: JSON.stringify(message), headers: { "Content-Type": "application/json" } };
  let response, text;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    text = await response.text();
  } catch {
    throw new Error("The annotator does not answer. Start it again, and this tab carries on.");
  }
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text);
}

export function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
}
