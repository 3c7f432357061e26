/** 2⁵³ has 16 digits, so JSON without such a run needs no closer look. */
const LONG_DIGITS = /\d{16}/;
/** Strings are matched too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?\d{16,}$/;

/** The same valid JSON, with each whole number outside ±(2⁵³ − 1) made a string. */
export function quoteBigIntegers(json: string): string {
  if (!LONG_DIGITS.test(json)) return json;
  return json.replace(STRING_OR_NUMBER, (token) => (isBigInteger(token) ? `"${token}"` : token));
}

/** The first whole number in valid JSON that would have other digits after it had been a double. */
export function firstRoundedInteger(json: string): string | undefined {
  if (!LONG_DIGITS.test(json)) return undefined;
  for (const [token] of json.matchAll(STRING_OR_NUMBER)) {
    if (isBigInteger(token) && !keepsItsDigits(token)) return token;
  }
  return undefined;
}

/** Whether the double nearest to a numeral is written with the same digits. */
export function keepsItsDigits(numeral: string): boolean {
  const number = Number(numeral);
  return Number.isFinite(number) && significantDigits(String(number)) === significantDigits(numeral);
}

function isBigInteger(token: string): boolean {
  return LONG_INTEGER.test(token) && !Number.isSafeInteger(Number(token));
}

function significantDigits(numeral: string): string {
  return /[1-9](\d*[1-9])?/.exec(numeral.replace('.', '').split(/e/i)[0] ?? '')?.[0] ?? '';
}
