// What the reference says of one public name, read from its declarations and their doc comments.
import ts from 'typescript';
import { resolveAlias } from '../entry-points.ts';
import { signatureOf, typeParametersOf } from './signatures.ts';

/** A signature and its comment. Overloads that share one comment are one form. */
export interface Form {
  readonly signatures: string[];
  readonly comment: string;
}

export interface Entry {
  readonly name: string;
  readonly kind: 'function' | 'class' | 'constant' | 'interface' | 'type';
  readonly forms: readonly Form[];
  /** The exported types whose members it has too. Members of other types of ours are among its own. */
  readonly inherits: readonly string[];
  readonly members: readonly Form[];
  /** The types of ours that its signatures name. */
  readonly uses: readonly ts.Symbol[];
}

export class EntryReader {
  readonly #checker: ts.TypeChecker;
  readonly #exported: ReadonlySet<ts.Symbol>;

  constructor(checker: ts.TypeChecker, exported: Iterable<ts.Symbol>) {
    this.#checker = checker;
    this.#exported = new Set(exported);
  }

  read(symbol: ts.Symbol): Entry {
    const declarations = visibleDeclarations(symbol);
    const bases = this.#exportedBases(symbol);
    const members = this.#members(symbol, bases);
    const forms = this.#forms(symbol.name, declarations);
    const memberForms = members.flatMap(([name, overloads]) => this.#forms(name, overloads));

    const words = new Set([...forms, ...memberForms].flatMap(({ signatures }) => signatures.join().split(/\W/)));
    const named = [...declarations, ...members.flatMap(([, overloads]) => overloads)].flatMap((declaration) =>
      this.#typesNamedIn(declaration),
    );
    return {
      name: symbol.name,
      kind: kindOf(symbol),
      forms,
      inherits: bases.map(({ name }) => name),
      members: memberForms,
      uses: named.filter(({ name }) => words.has(name)),
    };
  }

  #forms(name: string, declarations: readonly ts.Declaration[]): Form[] {
    const forms: Form[] = [];
    for (const declaration of declarations) {
      const signature = this.#signature(name, declaration);
      const comment = commentOf(declaration);
      const previous = forms.at(-1);
      if (previous && comment === '') previous.signatures.push(signature);
      else forms.push({ signatures: [signature], comment });
    }
    return forms;
  }

  #signature(name: string, declaration: ts.Declaration): string {
    if (ts.isInterfaceDeclaration(declaration)) return `interface ${name}${typeParametersOf(declaration)}`;
    if (!ts.isClassDeclaration(declaration)) return signatureOf(name, declaration, this.#checker);
    const heritage = (declaration.heritageClauses ?? []).map((clause) => clause.getText());
    return [`class ${name}${typeParametersOf(declaration)}`, ...heritage].join(' ');
  }

  #exportedBases(symbol: ts.Symbol): ts.Symbol[] {
    const type = this.#checker.getDeclaredTypeOfSymbol(symbol);
    const bases = type.isClassOrInterface() ? this.#checker.getBaseTypes(type) : [];
    return bases.map((base) => base.symbol).filter((base) => this.#exported.has(base));
  }

  /** Each member's name as a caller writes it, with its overloads. */
  #members(symbol: ts.Symbol, bases: readonly ts.Symbol[]): [string, ts.Declaration[]][] {
    const checker = this.#checker;
    const statics = symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Variable);
    const instances = symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface);
    const ofValue = statics ? checker.getTypeOfSymbol(symbol).getProperties() : [];
    const ofInstance = instances ? checker.getDeclaredTypeOfSymbol(symbol).getProperties() : [];
    const ownConstructor = symbol.members?.get(ts.InternalSymbolName.Constructor);

    const members: [string, ts.Symbol | undefined][] = [
      [`new ${symbol.name}`, ownConstructor],
      ...ofValue.map((member): [string, ts.Symbol] => [`${symbol.name}.${member.name}`, member]),
      ...ofInstance.map((member): [string, ts.Symbol] => [member.name, member]),
    ];
    const isInherited = ({ parent }: ts.Declaration): boolean =>
      bases.some((base) => base.declarations?.some((declaration) => declaration === parent));
    return members.map(([name, member]) => [name, visibleDeclarations(member).filter((one) => !isInherited(one))]);
  }

  #typesNamedIn(node: ts.Node): ts.Symbol[] {
    if (ts.isBlock(node)) return [];
    const found: ts.Symbol[] = [];
    const named = ts.isTypeReferenceNode(node) ? this.#checker.getSymbolAtLocation(node.typeName) : undefined;
    if (named) found.push(resolveAlias(named, this.#checker));
    node.forEachChild((child) => void found.push(...this.#typesNamedIn(child)));
    return found.filter((type) => !(type.flags & ts.SymbolFlags.TypeParameter) && visibleDeclarations(type).length > 0);
  }
}

function kindOf({ flags }: ts.Symbol): Entry['kind'] {
  if (flags & ts.SymbolFlags.Function) return 'function';
  if (flags & ts.SymbolFlags.Class) return 'class';
  if (flags & ts.SymbolFlags.Variable) return 'constant';
  return flags & ts.SymbolFlags.Interface ? 'interface' : 'type';
}

/** The declarations that are ours, and that a user can call or name. An overloaded function's body is not one. */
function visibleDeclarations(symbol: ts.Symbol | undefined): ts.Declaration[] {
  const declarations = (symbol?.declarations ?? []).filter(isVisible);
  const overloads = declarations.filter(
    (declaration) => ts.isFunctionLike(declaration) && !('body' in declaration && declaration.body),
  );
  return overloads.length > 0 ? overloads : declarations;
}

function isVisible(declaration: ts.Declaration): boolean {
  if (declaration.getSourceFile().isDeclarationFile) return false;
  if (ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier) return false;
  if (ts.getJSDocTags(declaration).some(({ tagName }) => tagName.text === 'internal')) return false;
  const name = ts.getNameOfDeclaration(declaration);
  return name === undefined || ts.isIdentifier(name);
}

/** A doc comment as one paragraph, which ends with its `@default`. */
function commentOf(declaration: ts.Declaration): string {
  const comment = ts.getJSDocCommentsAndTags(declaration).findLast(ts.isJSDoc);
  const defaults = (comment?.tags ?? []).filter(({ tagName }) => tagName.text === 'default');
  const sentences = [
    ts.getTextOfJSDocComment(comment?.comment) ?? '',
    ...defaults.map((tag) => defaultSentence(ts.getTextOfJSDocComment(tag.comment) ?? '')),
  ];
  return sentences.join(' ').replace(/\s+/g, ' ').trim();
}

/** By CDK's convention, a default that begins with a dash is a description, and any other begins with the value. */
function defaultSentence(text: string): string {
  const shown = text.startsWith('- ') ? text.slice(2) : text.replace(/^[^\s,]+/, '`$&`');
  return `Default: ${shown}.`;
}
