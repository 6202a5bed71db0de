// Models often send an array or an object as a JSON string. Pi's own tools take that, and so do ours.

/** The arguments with each such string parsed, wherever the schema has no room for a string. */
export function unquoted(value: any, schema: any, root = schema): any {
  if (schema?.$ref) return unquoted(value, root.$defs?.[schema.$ref.split("/").at(-1)], root);
  const options: any[] = schema?.anyOf?.filter(({ type }: any) => type !== "null") ?? [];
  if (options.length === 1) return unquoted(value, options[0], root);
  if (typeof value === "string" && ["array", "object"].includes(schema?.type)) {
    try {
      value = JSON.parse(value);
    } catch {} // validation says what is wrong
  }
  if (Array.isArray(value)) return schema?.items ? value.map((item) => unquoted(item, schema.items, root)) : value;
  if (!value || typeof value !== "object" || !schema?.properties) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, unquoted(item, schema.properties[key], root)]),
  );
}
