import ts from 'typescript';
import type { PublicApi } from './entry-points.ts';

/** The entry points' exports, and the members that those declare, which have no doc comment. */
export function undocumented({ checker, entryPoints }: PublicApi): string[] {
  const exported = [...entryPoints.values()].flat();
  const lacksComment = (symbol: ts.Symbol): boolean => symbol.getDocumentationComment(checker).length === 0;
  const isVisible = ({ name, flags }: ts.Symbol): boolean =>
    (flags & (ts.SymbolFlags.Property | ts.SymbolFlags.Method | ts.SymbolFlags.Accessor)) !== 0 &&
    !/^(#|__)/.test(name);
  const names = exported.flatMap((symbol) => {
    const members = [...(symbol.members?.values() ?? [])].filter(isVisible).filter(lacksComment);
    return [...(lacksComment(symbol) ? [symbol.name] : []), ...members.map(({ name }) => `${symbol.name}.${name}`)];
  });
  return names.map((name) => `${name} is public, and has no doc comment.`);
}
