import { parseHTML } from "linkedom";

/**
 * Parses HTML into a document with one head and one body. linkedom alone takes tags as they come, so it loses the text
 * of a page that leaves out `<body>`, and the links of one that writes `HREF`.
 */
export function parsePage(html: string) {
  const { document } = parseHTML("<!doctype html><html><head></head><body></body></html>");
  const { documentElement, head, body } = document;
  body.innerHTML = html.replace(/<!doctype[^<>]*>/gi, "");
  for (const element of body.querySelectorAll("*")) {
    for (const name of element.getAttributeNames()) {
      if (/^[A-Z]/.test(name)) element.setAttribute(name.toLowerCase(), element.getAttribute(name));
    }
  }
  for (const element of body.querySelectorAll("title, base, head > meta")) {
    if (!element.closest("svg")) head.append(element);
  }
  for (const [tag, outer] of Object.entries({ html: documentElement, head, body })) {
    for (const inner of body.querySelectorAll(tag)) {
      for (const { name, value } of inner.attributes) outer.setAttribute(name, value);
      while (inner.firstChild) inner.before(inner.firstChild);
      inner.remove();
    }
  }
  return document;
}
