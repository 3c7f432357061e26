import { resolve } from 'node:path';
import ts from 'typescript';

/** What the package offers its users. */
export interface PublicApi {
  readonly checker: ts.TypeChecker;
  /** The exports of each entry point, by the name that it is imported with, such as `millrace/cdk`. */
  readonly entryPoints: ReadonlyMap<string, readonly ts.Symbol[]>;
}

export function compilerOptions(): ts.CompilerOptions {
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  return ts.parseJsonConfigFileContent(config, ts.sys, process.cwd()).options;
}

/** The `paths` of tsconfig.json name the entry points, as package.json's `exports` do for the built package. */
export function loadPublicApi(options: ts.CompilerOptions): PublicApi {
  const files = new Map(Object.entries(options.paths ?? {}).map(([name, [path = '']]) => [name, resolve(path)]));
  const program = ts.createProgram([...files.values()], options);
  const checker = program.getTypeChecker();
  const exportsOf = (file: string): ts.Symbol[] => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(file) as ts.Node) as ts.Symbol;
    return checker.getExportsOfModule(module).map((symbol) => resolveAlias(symbol, checker));
  };
  return { checker, entryPoints: new Map([...files].map(([name, file]) => [name, exportsOf(file)])) };
}

/** The symbol that an import or a re-export stands for. */
export function resolveAlias(symbol: ts.Symbol, checker: ts.TypeChecker): ts.Symbol {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}
