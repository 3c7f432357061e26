import { resolve } from 'node:path';
import ts from 'typescript';

/** Declares what a fragment may use without showing where it comes from. */
const CONTEXT = resolve('scripts/check-docs/context.fixture.ts');

interface Snippet {
  readonly page: string;
  readonly line: number;
  readonly code: string;
}

/** Compiles each `ts` block as a module of its own, which lies beside the examples or the template, as it needs. */
export function snippetErrors(pages: ReadonlyMap<string, string>, options: ts.CompilerOptions): string[] {
  const snippets = new Map<string, Snippet>();
  for (const [page, text] of pages) {
    for (const { 1: code = '', index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      const folder = page.endsWith('tutorial.md') || code.includes("'./job.ts'") ? 'template' : 'functions/examples';
      const line = text.slice(0, index).split('\n').length + 1;
      snippets.set(resolve(folder, `snippet-${snippets.size}.ts`), { page, line, code });
    }
  }
  const lenient = { ...options, noUnusedLocals: false, moduleDetection: ts.ModuleDetectionKind.Force };
  const host = ts.createCompilerHost(lenient);
  host.readFile = (path) => snippets.get(path)?.code ?? ts.sys.readFile(path);
  const program = ts.createProgram([CONTEXT, ...snippets.keys()], lenient, host);

  return program.getRootFileNames().flatMap((path) => {
    const file = program.getSourceFile(path) as ts.SourceFile;
    const { page, line } = snippets.get(path) ?? { page: path, line: 1 };
    const found = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    return found.map(({ start = 0, messageText }) => {
      const at = line + file.getLineAndCharacterOfPosition(start).line;
      return `${page}:${at}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
    });
  });
}
