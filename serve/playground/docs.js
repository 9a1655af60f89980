// Shows the server's OpenAPI document, with a way to try each route.

import { call, parse, request } from "./api.js";
import { html, prose } from "./dom.js";

const api = await call("openapi.json").catch((error) => {
  document.querySelector("main").append(html("p", { class: "error" }, `${error.message} Reload the page to try again.`));
  return new Promise(() => {});
});
const nameOf = (reference) => reference.split("/").pop();
const resolve = (schema) => (schema.$ref ? api.components.schemas[nameOf(schema.$ref)] : schema);
const bodyOf = (message) => message?.content?.["application/json"]?.schema;

function typeOf(schema) {
  if (schema.$ref) return html("a", { href: `#${nameOf(schema.$ref)}` }, nameOf(schema.$ref));
  if (schema.items) return ["list of ", typeOf(schema.items)];
  const options = schema.oneOf?.map(typeOf) ?? schema.enum?.map((value) => html("code", {}, value)) ?? [schema.type].flat();
  return options.flat().filter((option) => option !== "null").map((option, index) => [index ? " | " : "", option]);
}

/** Each field's name and schema, and whether it is required. */
function fieldsOf(schema) {
  const { allOf, properties = {}, required = [] } = resolve(schema);
  return allOf?.flatMap(fieldsOf) ?? Object.entries(properties).map(([name, field]) => [name, field, required.includes(name)]);
}

function exampleOf(schema) {
  const given = schema.example ?? schema.examples?.[0] ?? resolve(schema).example;
  if (given !== undefined) return given;
  if (schema.items) return [exampleOf(schema.items)];
  return Object.fromEntries(fieldsOf(schema).filter(([, field, required]) => required || field.example || field.examples).map(([name, field]) => [name, exampleOf(field)]));
}

const table = (rows) => html("table", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)))));

function route(path, method, operation) {
  const body = bodyOf(operation.requestBody);
  const input = body && html("textarea", { rows: 9, "aria-label": "Request body" }, JSON.stringify(exampleOf(body), null, 2));
  const output = html("pre", { hidden: "" });
  const send = async () => {
    try {
      Object.assign(output, { textContent: "Waiting for the server…", hidden: false, ariaBusy: "true" });
      const model = operation.parameters?.find(({ name }) => name === "model") && (await call("v1/models")).models[0].name;
      const { status, text } = await request(`.${path.replace("{model}", encodeURIComponent(model))}`, { method, body: input?.value });
      output.textContent = `${status}\n${JSON.stringify(parse(text), null, 2) ?? text}`;
    } catch (error) {
      output.textContent = error.message;
    }
    output.ariaBusy = "false";
  };
  const responses = Object.entries(operation.responses).map(([status, response]) => [status, bodyOf(response) && typeOf(bodyOf(response)), prose(response.description)]);
  return html(
    "section",
    { class: "panel route" },
    html("h3", {}, `${method.toUpperCase()} ${path}`),
    html("p", {}, prose(operation.summary ?? operation.description)),
    table([...(body ? [["Body", typeOf(body), ""]] : []), ...responses]),
    input,
    html("button", { onclick: send }, "Send"),
    output,
  );
}

function definition(name, schema) {
  const row = ([field, type, required]) => [html("code", {}, field), [typeOf(type), required ? "" : ", optional"], prose(type.description)];
  const fields = fieldsOf(schema);
  const content = fields.length ? table(fields.map(row)) : html("p", {}, typeOf(schema));
  return html("section", { class: "panel", id: name }, html("h3", {}, name), html("p", {}, prose(schema.description)), content);
}

const routes = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, operation]) => [path, method, operation]));
document.querySelector("main").append(
  html("p", {}, api.info.description),
  html("h2", {}, "Routes"),
  ...routes.toSorted((a, b) => b[1].localeCompare(a[1])).map((parts) => route(...parts)),
  html("h2", {}, "Types"),
  ...Object.entries(api.components.schemas).map(([name, schema]) => definition(name, schema)),
);
