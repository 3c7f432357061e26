// Declarations as a reader wants them: on one line, with no bodies, comments or compile-time checks.
import ts from 'typescript';

const printer = ts.createPrinter({ removeComments: true });

/** The types of shared/api/mistakes.ts only turn wrong options into compile errors, and would bury each signature. */
const COMPILE_TIME_CHECKS: readonly (readonly [RegExp, string])[] = [
  [/(Input|Window)Name<Given, Wide>/g, 'string'],
  [/ & Inferring<Given, Wide>/g, ''],
  [/(, )?const Given( = unknown)?, Wide = boolean/g, ''],
  [/this: NotJson, /g, ''],
  [/<>/g, ''],
];

/** A node's source text, on one line. */
function print(node: ts.Node): string {
  const text = printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile());
  return text.replace(/\s+/g, ' ').replaceAll('; }', ' }').replaceAll('readonly ', '').replaceAll('"', "'");
}

/** How a function, method or constructor is called, or what a property, constant or type alias is. */
export function signatureOf(name: string, declaration: ts.Declaration, checker: ts.TypeChecker): string {
  const signature = fullSignatureOf(name, declaration, checker);
  return COMPILE_TIME_CHECKS.reduce((text, [pattern, plain]) => text.replace(pattern, plain), signature);
}

function fullSignatureOf(name: string, declaration: ts.Declaration, checker: ts.TypeChecker): string {
  if (ts.isTypeAliasDeclaration(declaration)) {
    return `type ${name}${typeParametersOf(declaration)} = ${print(declaration.type)}`;
  }
  if (ts.isFunctionLike(declaration) && !ts.isAccessor(declaration)) {
    const parameters = declaration.parameters.map((parameter) => parameterOf(parameter, checker));
    const result = declaration.type ? `: ${print(declaration.type)}` : '';
    return `${name}${typeParametersOf(declaration)}(${parameters.join(', ')})${result}`;
  }
  const isOptional = 'questionToken' in declaration && declaration.questionToken !== undefined;
  return `${name}${isOptional ? '?' : ''}: ${typeOf(declaration, checker)}`;
}

export function typeParametersOf(declaration: ts.DeclarationWithTypeParameters): string {
  const parameters = ts.getEffectiveTypeParameterDeclarations(declaration);
  return parameters.length > 0 ? `<${parameters.map(print).join(', ')}>` : '';
}

/** A parameter that is destructured has no name of its own, and one with a default is optional to its caller. */
function parameterOf(parameter: ts.ParameterDeclaration, checker: ts.TypeChecker): string {
  const name = ts.isIdentifier(parameter.name) ? parameter.name.text : 'options';
  const rest = parameter.dotDotDotToken ? '...' : '';
  const optional = parameter.questionToken || parameter.initializer ? '?' : '';
  return `${rest}${name}${optional}: ${typeOf(parameter, checker)}`;
}

function typeOf(declaration: ts.Declaration, checker: ts.TypeChecker): string {
  const { type } = declaration as { type?: ts.TypeNode };
  return type ? print(type) : checker.typeToString(checker.getTypeAtLocation(declaration));
}
