// What a program or a script can name, as lines of text, so that a missing one reads well in a failure.
import type { Command } from 'commander';
import ts from 'typescript';

/** Each entry point's values and types, and the members of those types. `files` gives each one's file. */
export function exportedNames(files: Record<string, string>): string[] {
  const options = { module: ts.ModuleKind.NodeNext, strict: true, types: [] };
  const program = ts.createProgram(Object.values(files), options);
  const checker = program.getTypeChecker();

  const describe = (exported: ts.Symbol): string[] => {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const names = symbol.flags & ts.SymbolFlags.Value ? [`value ${exported.name}`] : [];
    if (symbol.flags & ts.SymbolFlags.Type) {
      const members = checker
        .getDeclaredTypeOfSymbol(symbol)
        .getProperties()
        .map(({ name }) => name);
      // Private fields and symbols have names that no program can write.
      const visible = members.filter((name) => !/^(#|__)/.test(name));
      names.push(`type ${exported.name}`, ...visible.map((member) => `member ${exported.name}.${member}`));
    }
    return names;
  };
  return Object.entries(files).flatMap(([entry, file]) => {
    const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    return exports.flatMap(describe).map((name) => `${entry}: ${name}`);
  });
}

/** Each command, and each of its arguments, flags and choices. */
export function commandLines(command: Command, path = command.name()): string[] {
  const options = command.options.flatMap(({ short, long, required, optional, variadic, argChoices = [] }) => {
    const values = required || optional ? ['VALUE', ...(variadic ? ['VALUE VALUE'] : []), ...argChoices] : [''];
    return [short, long].filter(Boolean).flatMap((flag) => values.map((value) => `${path} ${flag} ${value}`.trim()));
  });
  const positions = command.registeredArguments.map((_argument, at) => `${path} with argument ${at + 1}`);
  const subcommands = command.commands.flatMap((sub) =>
    [sub.name(), ...sub.aliases()].flatMap((name) => commandLines(sub, `${path} ${name}`)),
  );
  return [path, ...options, ...positions, ...subcommands];
}

/** What a command refuses to run without. */
export function requirements(command: Command): string[] {
  return [
    ...command.options.filter(({ mandatory }) => mandatory).map(({ long }) => long),
    ...command.registeredArguments.filter(({ required }) => required).map((_argument, at) => `argument ${at + 1}`),
  ];
}
