// Calls the server, and asks for an API key if it wants one. The key lasts as long as the tab.

import { html } from "./dom.js";

const PATIENCE_MS = 60_000;

/** The form that is waiting for a key, which all requests share. */
let asking;

function askForKey(wasRefused) {
  asking ??= new Promise((resolve) => {
    const input = html("input", { type: "password", required: "", autocomplete: "off" });
    const onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("key", input.value.replace(/[^!-~]/g, ""));
      form.remove();
      asking = undefined;
      resolve();
    };
    const question = wasRefused ? "The server refused that key. Try another: " : "This server needs an API key: ";
    const form = html("form", { id: "key", role: "alert", onsubmit }, html("label", {}, question, input), html("button", {}, "Use this key"));
    document.querySelector("header").after(form);
    input.focus();
  });
  return asking;
}

/** Gives the status and the text of the reply. Any failure has a message for people. */
export async function request(path, { signal, ...options } = {}) {
  const key = sessionStorage.getItem("key");
  let reply;
  try {
    const signals = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]);
    const response = await fetch(path, { ...options, signal: signals, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    reply = { status: response.status, text: await response.text() };
  } catch (error) {
    throw new Error(error.name === "TimeoutError" ? "The server did not answer within a minute." : "The server cannot be reached.");
  }
  if (reply.status !== 401) return reply;
  if (sessionStorage.getItem("key") === key) await askForKey(key !== null);
  return request(path, { signal, ...options });
}

/** The JSON in a reply's text, if it is JSON. A proxy's own answers are not. */
export function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export async function call(path, body, signal) {
  const { status, text } = await request(path, body && { method: "POST", body: JSON.stringify(body), signal });
  const reply = parse(text);
  if (status === 200 && reply) return reply;
  throw new Error(reply?.error?.message ?? `The server is not answering: something in front of it gave the status ${status}.`);
}
