// String formats as patterns, so that masks, raw XML strings and validation all agree on them.
// Each is the everyday part of its RFC's syntax. Other formats are annotations, as the specification has it.
const LEAP_YEAR = String.raw`(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)`;
const MONTH_AND_DAY = String.raw`(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`;
const DATE = String.raw`(?:\d{4}-${MONTH_AND_DAY}|${LEAP_YEAR}-02-29)`;
const CLOCK = String.raw`(?:[01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${CLOCK}:[0-5]\d(?:\.\d{1,9})?(?:[Zz]|[+-]${CLOCK})`;
const HOURS_TO_SECONDS = String.raw`T(?:\d+H(?:\d+M)?(?:\d+S)?|\d+M(?:\d+S)?|\d+S)`;
const YEARS_TO_DAYS = String.raw`(?:\d+Y(?:\d+M)?(?:\d+D)?|\d+M(?:\d+D)?|\d+D)`;

const HEX = "[0-9a-fA-F]";
const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const IPV4 = String.raw`${OCTET}(?:\.${OCTET}){3}`;
const GROUP = `${HEX}{1,4}`;
const groupsUpTo = (count: number): string => (count === 0 ? "" : `(?:${GROUP}(?::${GROUP}){0,${count - 1}})?`);
/** `::` stands for at least one of the eight groups. */
const IPV6 = [
  `${GROUP}(?::${GROUP}){7}`,
  `::(?:[fF]{4}:)?${IPV4}`,
  ...Array.from({ length: 8 }, (_, before) => `${groupsUpTo(before)}::${groupsUpTo(7 - before)}`),
].join("|");
const LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
const ATOM = "[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+";

const uriCharacter = (others: string): string => `(?:[a-zA-Z0-9._~!$&'()*+,;=${others}-]|%${HEX}{2})`;
const PATH = `(?:/${uriCharacter(":@")}*)*`;
const HOST = String.raw`(?:\[(?:${IPV6})\]|${uriCharacter("")}*)`;
const AUTHORITY_AND_PATH = String.raw`//(?:${uriCharacter(":")}*@)?${HOST}(?::\d*)?${PATH}`;
const QUERY_AND_FRAGMENT = String.raw`(?:\?${uriCharacter(":@/?")}*)?(?:#${uriCharacter(":@/?")}*)?`;
const URI = `[a-zA-Z][a-zA-Z0-9+.-]*:(?:${AUTHORITY_AND_PATH}|/?${uriCharacter(":@")}+${PATH}|/)${QUERY_AND_FRAGMENT}`;
const RELATIVE_URI = `(?:${AUTHORITY_AND_PATH}|/?(?:${uriCharacter("@")}+${PATH})?)${QUERY_AND_FRAGMENT}`;
const VARIABLE = String.raw`\w+(?::[1-9]\d{0,3}|\*)?`;
const POINTER = "(?:/(?:[^~/]|~[01])*)*";

const FORMATS = new Map(
  Object.entries({
    date: DATE,
    time: TIME,
    "date-time": `${DATE}[Tt]${TIME}`,
    duration: String.raw`P(?:\d+W|${YEARS_TO_DAYS}(?:${HOURS_TO_SECONDS})?|${HOURS_TO_SECONDS})`,
    email: String.raw`${ATOM}(?:\.${ATOM})*@${LABEL}(?:\.${LABEL})+`,
    hostname: String.raw`${LABEL}(?:\.${LABEL})*`,
    ipv4: IPV4,
    ipv6: IPV6,
    uuid: `${HEX}{8}(?:-${HEX}{4}){3}-${HEX}{12}`,
    // Pydantic's names for each version.
    ...Object.fromEntries(
      [1, 3, 4, 5, 6, 7, 8].map((n) => [`uuid${n}`, `${HEX}{8}-${HEX}{4}-${n}${HEX}{3}-[89abAB]${HEX}{3}-${HEX}{12}`]),
    ),
    uri: URI,
    "uri-reference": `${URI}|${RELATIVE_URI}`,
    "uri-template": String.raw`(?:[a-zA-Z0-9._~!$&()*+,;=:@/?#-]|%${HEX}{2}|\{[+#./;?&]?${VARIABLE}(?:,${VARIABLE})*\})*`,
    "json-pointer": POINTER,
    "relative-json-pointer": String.raw`(?:0|[1-9]\d*)(?:#|${POINTER})`,
  }),
);

export function formatPattern(format: string): string | undefined {
  return FORMATS.has(format) ? `^(?:${FORMATS.get(format)})$` : undefined;
}
