// Calls the server, and asks for an API key if it wants one. The key lasts as long as the tab.

let declined = false;

export async function request(path, options = {}) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (response.status !== 401 || declined) return response;
  if (sessionStorage.getItem("key") === key) {
    const answer = prompt("This server needs an API key:")?.replace(/[^!-~]/g, "");
    declined = !answer;
    if (declined) return response;
    sessionStorage.setItem("key", answer);
  }
  return request(path, options);
}
