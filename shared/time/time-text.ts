// The ways in which programs write a time as text.

/** The parts of a time, as written. With no `sign`, it is in UTC. */
export type TimeFields = Partial<
  Record<
    'year' | 'month' | 'day' | 'hour' | 'minute' | 'second' | 'fraction' | 'half' | 'sign' | 'hours' | 'minutes',
    string
  >
>;

const MONTH_NAMES = 'january february march april may june july august september october november december'.split(' ');

const SECONDS = String.raw`(?<second>\d\d)(?:[.,](?<fraction>\d+))?`;
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::${SECONDS})?(?: ?(?<half>[AP]M))?`;
const UTC = '(?:Z|UTC?|GMT)';
/** A lone digit may be the hours only where no minutes run on from it. */
const OFFSET = String.raw`(?<sign>[+-])(?<hours>\d\d|\d(?!\d))(?::?(?<minutes>\d\d)(?::00)?)?`;
/** What may follow an offset and adds nothing: Java's [Europe/Paris], a mail's (CEST), and Go's CEST or +0545. */
const ZONE_NAME = String.raw`(?:\[[\w/+:=!-]+\])+| \(.*\)| (?![AP]M\b)[A-Z][A-Z_/]+| [+-]\d\d(?:\d\d)?`;
/** An abbreviation alone is no zone, since CST is in Chicago, Havana and Shanghai. */
const ZONE = String.raw`(?:${UTC}(?:\[[\w/+-]+\]| \(.*\))?|(?:${UTC} ?)?${OFFSET}(?:${ZONE_NAME})?)`;
const GO_MONOTONIC_CLOCK = String.raw`(?: m=[+-][\d.]+)?`;

const WEEKDAY = '(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?';
const DAY = String.raw`(?<day>\d\d?)`;
const MONTH = String.raw`(?<month>[A-Z]{3,9})\.?`;
const YEAR = String.raw`(?<year>\d{4})`;
const ISO_DATE = String.raw`${YEAR}-(?<month>\d\d)-(?<day>\d\d)`;
const COMPACT_DATE = String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)`;
const COMPACT_CLOCK = String.raw`(?<hour>\d\d)(?<minute>\d\d)`;

/** Only ISO 8601 may leave its zone out. */
const FORMS = [
  // ISO 8601, and Go's 2025-04-03 14:00:00 +0200 CEST m=+0.01
  String.raw`${ISO_DATE}(?:[T ](?=\d\d:)${CLOCK}(?: ?${ZONE}${GO_MONOTONIC_CLOCK})?)?`,
  // 20250403T120000Z
  `${COMPACT_DATE}T${COMPACT_CLOCK}(?:${SECONDS})?(?: ?${ZONE})?`,
  // LDAP and HL7: 20250403140000+0200
  `${COMPACT_DATE} ?${COMPACT_CLOCK}(?:${SECONDS})? ?${ZONE}`,
  // 2025/04/03 14:00:00 +0200, and 2025-Apr-03 14:00:00 +0200
  String.raw`${WEEKDAY}${YEAR}[-/. ](?<month>\d\d?|[A-Z]{3,9})[-/. ]${DAY}[T ]${CLOCK} ?${ZONE}`,
  // Mail and HTTP: Thu, 03 Apr 2025 12:00:00 GMT. Access logs: 03/Apr/2025:12:00:00 +0000
  String.raw`\[?${WEEKDAY}${DAY}[-/ ]${MONTH}[-/ ](?<year>\d{4}|\d\d)(?::|,? | at )${CLOCK} ?${ZONE}\]?`,
  // JavaScript: Thu Apr 03 2025 14:00:00 GMT+0200 (Central European Summer Time)
  `${WEEKDAY}${MONTH} ${DAY},? ${YEAR}(?:,| at)? ${CLOCK} ?${ZONE}`,
  // Git: Thu Apr 3 14:00:00 2025 +0200
  `${WEEKDAY}${MONTH} ${DAY} ${CLOCK} ${YEAR} ${ZONE}`,
  // Twitter, Ruby, Java's Date and Unix's date: Thu Apr 03 12:00:00 +0000 2025
  `${WEEKDAY}${MONTH} ${DAY} ${CLOCK} ${ZONE} ${YEAR}`,
  `${WEEKDAY}${DAY} ${MONTH} ${CLOCK} ${ZONE} ${YEAR}`,
].map((form) => new RegExp(`^${form}$`, 'i'));

const [YYYY, MM, DD] = [String.raw`(?:19|20)\d\d`, '(?:0[1-9]|1[0-2])', String.raw`(?:0[1-9]|[12]\d|3[01])`];
const [HH, SIXTY] = [String.raw`(?:[01]\d|2[0-3])`, String.raw`[0-5]\d`];
const DAY_OF_YEAR = String.raw`(?!000)(?:[0-2]\d\d|3[0-6]\d)`;

/** None has 13 digits, as epoch milliseconds do from 2001 to 2286. */
const DATES_IN_DIGITS = [
  String.raw`(?:${YYYY}${MM}${DD}|${DD}${MM}${YYYY}|${MM}${DD}${YYYY})(?:${HH}(?:${SIXTY}(?:${SIXTY}(?:\d{3})*)?)?)?`,
  String.raw`[0-3]\d${MM}${DD}(?:${HH}${SIXTY}${SIXTY})?`,
  `${YYYY}(?:${MM}|${DAY_OF_YEAR})`,
].map((form) => new RegExp(String.raw`^${form}(?:\.\d+)?$`));

/** Whether digits such as 20250403 or 202504031200 may be a date, as well as a count of milliseconds. */
export function readsAsDate(digits: string): boolean {
  return DATES_IN_DIGITS.some((form) => form.test(digits));
}

/** Nothing if the text is in no form that settles the instant. */
export function fieldsOf(text: string): TimeFields | undefined {
  // Nearly every time is plain ISO 8601, so that is tried before any tidying.
  const iso = FORMS[0]?.exec(text)?.groups;
  if (iso) return iso;
  // Some forms pad the day with a space, and Java and browsers put a narrow one before PM.
  const spaced = text.replace(/\s{2,}|[\u00a0\u202f]/g, ' ').replace('\u2212', '-');
  for (const form of FORMS) {
    const fields = form.exec(spaced)?.groups;
    if (fields) return fields;
  }
  return undefined;
}

/** Epoch milliseconds, or nothing if the fields name no real time, such as 30 February. */
export function instantOf(fields: TimeFields): number | undefined {
  const { year = '', month = '', day = '', minute = '00', second = '00', fraction = '' } = fields;
  const { sign, hours = '0', minutes = '0' } = fields;
  const date = `${fullYear(year)}-${twoDigits(monthNumber(month))}-${twoDigits(day)}`;
  const milliseconds = fraction.padEnd(3, '0').slice(0, 3);
  const local = Date.parse(`${date}T${twoDigits(hourOf(fields))}:${minute}:${second}.${milliseconds}Z`);
  // Date.parse rolls 30 February over into March.
  const dayExists = Number(day) <= 28 || new Date(date).getUTCDate() === Number(day);
  if (Number.isNaN(local) || !dayExists || Number(hours) > 23 || Number(minutes) > 59) return undefined;
  return local - (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** Two digits are read as RFC 2822 says. */
function fullYear(year: string): string {
  if (year.length === 4) return year;
  return `${Number(year) < 50 ? 20 : 19}${year}`;
}

function monthNumber(month: string): string {
  if (!Number.isNaN(Number(month))) return month;
  return String(MONTH_NAMES.findIndex((name) => name.startsWith(month.toLowerCase())) + 1);
}

/** An hour such as 13 PM is given back in a form that no time has. */
function hourOf({ hour = '00', half }: TimeFields): string {
  if (half === undefined) return hour;
  if (Number(hour) > 12) return hour + half;
  return String((Number(hour) % 12) + (half.toUpperCase() === 'PM' ? 12 : 0));
}

function twoDigits(digits: string): string {
  return digits.padStart(2, '0');
}
