// Requests to the server. Paths are relative, because the page's own path holds the token.

export class OfflineError extends Error {}

/** Returns a successful response. Throws the server's message for any other. */
export async function fetchResponse(path, options = {}) {
  let response;
  try {
    response = await fetch(path, options);
  } catch (error) {
    throw options.signal?.aborted ? error : new OfflineError();
  }
  // Another server on the same port has another token.
  if (response.status === 403) throw new OfflineError();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function getJson(path) {
  return (await fetchResponse(`api/${path}`)).json();
}

export async function postJson(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await fetchResponse(`api/${path}`, options)).json();
}
