/**
 * @param {string} id
 * @returns {HTMLElement & Partial<HTMLInputElement>}
 */
export const byId = (id) => document.getElementById(id);

/**
 * Strings among the children are text, never markup.
 * @param {string} tag
 * @param {object} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Throws the server's own words if it refuses, and shows the field for a key if it wants one.
 * @param {string} route
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
export async function call(route, options) {
  const response = await fetch(route, { ...options, headers: { authorization: `Bearer ${byId("key").value}` } });
  if (response.ok) return response;
  if (response.status !== 401) throw new Error((await response.json()).error.message);
  byId("key-field").hidden = false;
  throw new Error("This server needs its API key.");
}
