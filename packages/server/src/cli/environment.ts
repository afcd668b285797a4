// Lets a command's flags come from environment variables.
import { type Command, InvalidArgumentError, type Option } from "commander";

/** A bare `LUCE_PORT` would clash with what Kubernetes sets for a service named luce. */
const PREFIX = "LUCE_ARG_";

const HELP = `
Each flag can come from the environment, as in ${PREFIX}MAX_SEQUENCES=8 or ${PREFIX}NO_SPECULATION=1.
A flag wins over its variable. Lists are separated by commas.`;

function variableOf(option: Option): string {
  return PREFIX + option.name().replaceAll("-", "_").toUpperCase();
}

function isOn(text: string): boolean {
  if (/^(1|true|on|yes)$/i.test(text)) return true;
  if (/^(0|false|off|no)$/i.test(text)) return false;
  throw new InvalidArgumentError("Give 1 or 0.");
}

function valueFor(option: Option, text: string): unknown {
  if (!option.required && !option.optional) return isOn(text) !== option.negate;
  const items = option.variadic ? text.split(/[\s,]+/).filter(Boolean) : [text];
  if (!option.parseArg) return option.variadic ? items : text;
  return items.reduce((previous: unknown, item) => option.parseArg!(item, previous), undefined);
}

/** Call it once the command has all its flags. An empty variable counts as unset, unless it was to hold a key. */
export function withEnvironment(command: Command, env: NodeJS.ProcessEnv): Command {
  // An unset shell variable is all that it takes to give an empty key, which must not leave the server open.
  const isSet = (name: string): boolean => Boolean(env[name]) || (name.includes("API_KEY") && name in env);
  const given = command.options.filter((option) => isSet(variableOf(option)));
  for (const option of given) option.makeOptionMandatory(false);
  return command.addHelpText("after", HELP).hook("preAction", () => {
    const known = command.options.map(variableOf);
    for (const name of Object.keys(env).filter((name) => name.startsWith(PREFIX) && !known.includes(name))) {
      console.error(`warning: ${name} is ignored, since it names no flag of luce ${command.name()}`);
    }
    for (const option of given) {
      const [key, name] = [option.attributeName(), variableOf(option)];
      if (command.getOptionValueSource(key) === "cli") continue;
      try {
        command.setOptionValueWithSource(key, valueFor(option, env[name]!), "env");
      } catch (error) {
        if (!(error instanceof InvalidArgumentError)) throw error;
        command.error(`error: ${name} is invalid. ${error.message}`);
      }
    }
  });
}
