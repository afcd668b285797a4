// Random JSON Schemas that masks can enforce wholly, each with a maker of valid values in the schema's order.
const NAMES = ["a", "ab", "first_name", "é", "two words", "x-1", "constructor"];
const STRINGS = [
  [{}, ["", "é🦙", 'say "hi"\\', "line\n\ttwo", "<b>a</b></param", "2024-01", "[INFO] ok"]],
  [{ minLength: 2, maxLength: 3 }, ["🦙🦙🦙", "a\nb", '"é']],
  [{ minLength: 3 }, ["<b>", "a\n\n"]],
  [{ maxLength: 5000 }, ["", "a\n</b>\n"]],
  [{ pattern: "^cat$|^dog$" }, ["cat", "dog"]],
  [{ pattern: '^[a-c"]+\\\\?$' }, ['a"b\\', "c"]],
  [{ pattern: "b\\d", maxLength: 5 }, ["b1", "éb22é"]],
  [{ pattern: "^.\\s[^\\w]$" }, ["🦙\u00a0é", "a -"]],
  [{ pattern: "(^a|b)c$", maxLength: 6 }, ["ac", "xxbc"]],
  [{ pattern: "^(?=.*\\d)[a-z\\d]{2,4}$" }, ["a1", "12ab"]],
  [{ format: "date" }, ["2024-02-29", "1999-12-31"]],
  [{ format: "date-time", pattern: "Z$" }, ["2000-02-29T23:59:59.5Z"]],
  [{ format: "time" }, ["08:30:00+02:00"]],
  [{ format: "duration", maxLength: 12 }, ["P1Y2DT3S", "PT5M", "P2W"]],
  [{ format: "uuid" }, ["123e4567-e89b-12d3-a456-426614174000"]],
  [{ format: "email", maxLength: 20 }, ["a.b+c@example.org"]],
  [{ format: "hostname", maxLength: 20 }, ["a-b.example"]],
  [{ format: "ipv4" }, ["192.0.2.255"]],
  [{ format: "ipv6" }, ["::1", "2001:db8::8:800", "1:2:3:4:5:6:7:8"]],
  [{ format: "uri" }, ["https://example.org:80/a%20b?c=d#e", "urn:a:b"]],
  [{ format: "uri-reference" }, ["../a?b", "#top"]],
  [{ format: "uri-template" }, ["/users/{id}{?page}"]],
  [{ format: "json-pointer" }, ["/a~1b/0"]],
];
const SCALARS = [
  ...STRINGS.map(([keywords, values]) => [{ type: "string", ...keywords }, values]),
  [{ type: "integer" }, [0, -12, 9007199254740991]],
  [{ type: "integer", minimum: -7.5, exclusiveMaximum: 120, multipleOf: 3 }, [-6, 0, 117]],
  [{ type: "number", minimum: -0.25, maximum: 12.5 }, [-0.25, 0, 3.125, 12.5]],
  [{ type: "number", minimum: -50, maximum: 50, multipleOf: 0.25 }, [1.5, -2, 0.75]],
  [{ type: "number" }, [1e21, -0.5]],
  [{ type: "boolean" }, [true, false]],
  [{ type: ["string", "null"], minLength: 8 }, [null, "12345678"]],
  [{ enum: ["up", 'é"', 2, null, { a: [1] }] }, ["up", 'é"', 2, null, { a: [1] }]],
  [{ type: "string", enum: ["ab", "abc", 5], maxLength: 2 }, ["ab"]],
  [{ const: "cat" }, ["cat"]],
];

export function randomSchema(random, { isObject = false } = {}) {
  const $defs = {};
  const define = (schema) => {
    const name = `d${Object.keys($defs).length}`;
    $defs[name] = schema;
    return { $ref: `#/$defs/${name}` };
  };
  const some = (count, make) => Array.from({ length: count }, make);

  function scalar() {
    const [schema, values] = random.pick(SCALARS);
    return { schema, value: () => random.pick(values) };
  }
  function plainObject(depth, names = NAMES) {
    const members = names.filter(() => random(5) < 2).map((name) => ({ name, ...any(depth - 1) }));
    const required = members.filter(() => random(2)).map(({ name }) => name);
    const properties = Object.fromEntries(members.map(({ name, schema }) => [name, schema]));
    const present = () => members.filter(({ name }) => required.includes(name) || random(2));
    const value = () => Object.fromEntries(present().map((member) => [member.name, member.value()]));
    return { schema: { type: "object", properties, required }, value };
  }
  const objects = [
    plainObject,
    (depth) => {
      const { schema, value } = plainObject(depth);
      const other = any(0);
      return {
        schema: { ...schema, additionalProperties: other.schema },
        value: () => ({ ...value(), zz: other.value() }),
      };
    },
    (depth) => {
      const [base, own] = [NAMES.slice(0, 3), NAMES.slice(3)].map((names) => plainObject(depth, names));
      const schema = random(2) ? { allOf: [base.schema, own.schema] } : { ...define(base.schema), ...own.schema };
      return { schema, value: () => ({ ...base.value(), ...own.value() }) };
    },
    (depth) => {
      const kinds = [NAMES.slice(0, 3), NAMES.slice(3)].map((names, kind) => ({ kind, ...plainObject(depth, names) }));
      const oneOf = kinds.map(({ kind, schema: { properties, required } }) =>
        define({
          type: "object",
          properties: { kind: { const: kind }, ...properties },
          required: ["kind", ...required],
        }),
      );
      return { schema: { oneOf }, value: ({ kind, value } = random.pick(kinds)) => ({ kind, ...value() }) };
    },
    () => {
      const [a, b] = some(2, scalar);
      const properties = { a: a.schema, b: b.schema };
      if (random(2)) {
        const schema = { type: "object", properties, oneOf: [{ required: ["a"] }, { required: ["b"] }] };
        return { schema, value: () => (random(2) ? { a: a.value() } : { b: b.value() }) };
      }
      const schema = { type: "object", properties, dependentRequired: { a: ["b"] } };
      return { schema, value: () => (random(2) ? { a: a.value(), b: b.value() } : {}) };
    },
    (depth) => {
      const { schema, value } = any(depth - 1);
      const names = random(2)
        ? { propertyNames: { pattern: "^k[a-c]$" }, additionalProperties: schema }
        : { patternProperties: { "^k[a-c]$": schema } };
      return { schema: { type: "object", ...names }, value: () => ({ ka: value(), kc: value() }) };
    },
  ];
  const others = [
    (depth) => {
      const { schema, value } = any(depth - 1);
      const minItems = random(2);
      return {
        schema: { type: "array", items: schema, minItems, maxItems: 3 },
        value: () => some(minItems + random(3), () => value()),
      };
    },
    (depth) => {
      const items = some(2, () => any(depth - 1));
      const schema = { type: "array", prefixItems: items.map((item) => item.schema), minItems: 2 };
      return { schema, value: () => items.map((item) => item.value()) };
    },
    (depth) => {
      const options = some(2, () => any(depth - 1));
      return { schema: { anyOf: options.map(({ schema }) => schema) }, value: () => random.pick(options).value() };
    },
    () => {
      const leaf = scalar();
      const node = { type: "object", required: ["v"] };
      const reference = define(node);
      node.properties = { v: leaf.schema, next: { ...reference, description: "The rest." } };
      const value = () => ({ v: leaf.value(), ...(random(2) && { next: value() }) });
      return { schema: reference, value };
    },
  ];
  const any = (depth) => (depth <= 0 || random(3) === 0 ? scalar() : random.pick([...objects, ...others])(depth));

  const { schema, value } = isObject ? random.pick(objects)(2) : any(3);
  return { schema: { ...schema, $defs }, value: () => value() };
}
